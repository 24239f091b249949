"""Other architectures' positions and masks, with random weights, against their own `generate`."""

import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

from mmaudit.models.chat import Contrast, Decoding, LocalModel
from mmaudit.models.chat.contrast import VisualContrast
from mmaudit.models.chat.likelihood import score_answers
from tests.models.test_chat import SHORT, TEXTS, chat, generated, scene, texts_of

TEMPLATE = (
    "{% for m in messages %}{{ m.role }}: {% for c in m.content %}"
    "{{ 'IMAGE' if c.type == 'image' else c.text }}{% endfor %} ; {% endfor %}"
    "{{ 'assistant:' if add_generation_prompt }}"
)
SIZE = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
SIZE |= {"num_attention_heads": 2, "initializer_range": 0.3}
TEXT = SIZE | {"num_key_value_heads": 2, "vocab_size": 64}
TEXT |= {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 1}
VISION = SIZE | {"image_size": 32, "patch_size": 8}
CONTROLS = ["<pad>", "<eos>", "<image>", "<start>", "<end>", "<video>"]


def tokenizer():
    words = dict.fromkeys([*CONTROLS, "?", *" ".join(TEXTS).replace("?", "").split()])
    words = [*words, *map(str, range(64))][:64]
    inner = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "?"))
    inner.pre_tokenizer = pre_tokenizers.Whitespace()
    roles = ("image_token", "boi_token", "eoi_token", "video_token")
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=inner,
        pad_token="<pad>",
        eos_token="<eos>",
        extra_special_tokens=dict(zip(roles, CONTROLS[2:], strict=True)),
    )


def llava():
    processor = transformers.LlavaProcessor(
        transformers.CLIPImageProcessor(size=32, crop_size=32),
        tokenizer(),
        patch_size=8,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=TEMPLATE.replace("IMAGE", "<image>"),
    )
    return processor, transformers.LlavaConfig(
        vision_config=VISION | {"model_type": "clip_vision_model"},
        text_config=TEXT | {"model_type": "llama"},
        image_token_index=2,
    )


def qwen():
    processor = transformers.Qwen2VLProcessor(
        transformers.Qwen2VLImageProcessor(size={"shortest_edge": 9000, "longest_edge": 20000}),
        tokenizer(),
        transformers.Qwen2VLVideoProcessor(),
        chat_template=TEMPLATE.replace("IMAGE", "<start><image><end>"),
    )
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 3, 3]}
    return processor, transformers.Qwen2VLConfig(
        vision_config={"depth": 1, "embed_dim": 32, "hidden_size": 32, "num_heads": 2},
        text_config=TEXT | {"rope_parameters": rope},
        image_token_id=2,
        vision_start_token_id=3,
        vision_end_token_id=4,
        video_token_id=5,
    )


def gemma():
    processor = transformers.Gemma3Processor(
        transformers.Gemma3ImageProcessor(size={"height": 32, "width": 32}),
        tokenizer(),
        chat_template=TEMPLATE.replace("IMAGE", "<start>"),
        image_seq_length=4,
    )
    layers = {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 8}
    return processor, transformers.Gemma3Config(
        vision_config=VISION,
        text_config=TEXT | layers | {"head_dim": 16},
        mm_tokens_per_image=4,
        image_token_index=2,
        boi_token_index=3,
        eoi_token_index=4,
        tie_word_embeddings=False,
    )


@pytest.mark.parametrize("make", [llava, qwen, gemma])
def test_answers_and_contrast_agree_with_generate(make, tmp_path):
    processor, config = make()
    torch.manual_seed(0)
    network = transformers.AutoModelForImageTextToText.from_config(config)
    for weights in network.parameters():
        torch.nn.init.normal_(weights, float(weights.ndim == 1), 0.3)
    network.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    model = LocalModel(str(tmp_path))

    asked = [(seed, text) for seed in (1, 2, None) for text in TEXTS]
    expected = [generated(model, chat(model, [seed], [text]))[0] for seed, text in asked]
    assert texts_of(model, [scene(1), scene(2), scene(None)], SHORT) == expected
    assert len(set(expected)) > 6

    piece = VisualContrast(model.network.model, chat(model, [None] * 4, TEXTS))
    contrasted = generated(model, chat(model, [1] * 4, TEXTS), piece)
    assert texts_of(model, [scene(1)], Decoding(6, contrast=Contrast(against="none"))) == contrasted
    assert contrasted != expected[:4]

    turns = [("user", "What is it?"), ("assistant", "a cat")]
    scores = score_answers(model.network, turns, scene(1).images)
    assert [(score.start, score.end) for score in scores] == [(0, 1), (2, 5)]
