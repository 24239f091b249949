import json
import math
import shutil

import pytest
import torch

from mmaudit.models.chat import YES_NO, Contrast, Decoding, LocalModel, Prompt, Scene
from mmaudit.models.chat.contrast import VisualContrast, contrasted, noised
from mmaudit.models.chat.exchange import seed_of
from mmaudit.models.chat.noise import noise_weights
from tests.tiny_models import encoded, picture

TEXTS = [
    "Is there a cat in the image?",
    "Is there a dining table in the image?",
    "What is it?",
    "Describe this picture, which has come a very long way to be here, in much more than a word.",
]
SHORT = Decoding(max_tokens=6)


@pytest.fixture(scope="module")
def model(tiny_vlm):
    return LocalModel(tiny_vlm, batch_size=5)


def scene(seed, texts=TEXTS, options=()):
    images = () if seed is None else (encoded(picture(seed)),)
    return Scene(images, [Prompt(text, options) for text in texts])


def chat(model, seeds, texts):
    """Inputs made by transformers alone."""
    messages = []
    for seed, text in zip(seeds, texts, strict=True):
        images = [] if seed is None else [{"type": "image", "image": picture(seed)}]
        messages.append([{"role": "user", "content": [*images, {"type": "text", "text": text}]}])
    return model.network.processor.apply_chat_template(
        messages,
        add_generation_prompt=True,
        tokenize=True,
        return_dict=True,
        return_tensors="pt",
        processor_kwargs={"padding": True, "padding_side": "left"},
    )


def generated(model, inputs, *processors):
    tokens = model.network.model.generate(
        **inputs, max_new_tokens=6, do_sample=False, logits_processor=list(processors)
    )
    new = tokens[:, inputs["input_ids"].shape[1] :]
    return [text.strip() for text in model.network.tokenizer.batch_decode(new, True)]


def texts_of(model, scenes, decoding):
    return [reply.text for replies in model.answer(scenes, decoding) for reply in replies]


def test_shared_beginnings_give_the_answers_of_generate(model):
    asked = [(1, TEXTS), (2, TEXTS[:2]), (3, TEXTS[:2]), (None, TEXTS), (4, TEXTS[2:3])]
    expected = [generated(model, chat(model, [s], [t]))[0] for s, texts in asked for t in texts]
    assert texts_of(model, [scene(*one) for one in asked], SHORT) == expected
    assert len(set(expected)) > 8


def test_tiled_images_give_the_answers_of_generate(tiny_vlm, tmp_path):
    folder = shutil.copytree(tiny_vlm, tmp_path / "tiled")
    settings = json.loads((folder / "tokenizer_config.json").read_text())
    settings |= {"do_image_splitting": True, "size": {"longest_edge": 64}}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    model, untiled = LocalModel(str(folder)), LocalModel(str(folder), tiles=False)
    assert chat(untiled, [1], TEXTS[:1])["pixel_values"].shape[1] == 1
    assert chat(model, [1], TEXTS[:1])["pixel_values"].shape[1] == 5
    expected = [generated(model, chat(model, [s], [t]))[0] for s in (1, 2) for t in TEXTS[:2]]
    assert texts_of(model, [scene(1, TEXTS[:2]), scene(2, TEXTS[:2])], SHORT) == expected


def test_an_image_is_encoded_once(model):
    seen = []
    vision = model.network.model.model.vision_model
    with vision.register_forward_hook(lambda _, __, out: seen.append(len(out[0]))):
        texts_of(model, [scene(1, [f"Is it {n}?" for n in range(12)])], SHORT)
    assert seen == [1]


@pytest.mark.parametrize("against", ["noise", "none"])
def test_contrast_follows_the_formula_in_both_interfaces(model, against):
    expected, by_generate = [], []
    for text in TEXTS:
        real = chat(model, [1], [text])
        degraded = chat(model, [None], [text])
        if against == "noise":
            degraded = noised(real, 500, seed_of(0, scene(1).hashes))
        by_generate += generated(model, real, VisualContrast(model.network.model, degraded, 2, 0.1))
        written = torch.zeros(1, 0, dtype=torch.long)
        for _ in range(6):
            a, b = (
                model.network.model(
                    input_ids=torch.cat([inputs["input_ids"], written], 1),
                    pixel_values=inputs.get("pixel_values"),
                ).logits[0, -1]
                for inputs in (real, degraded)
            )
            allowed = a.softmax(0) >= 0.1 * a.softmax(0).max()
            best = torch.where(allowed, 3 * a - 2 * b, -math.inf).argmax()
            written = torch.cat([written, best.view(1, 1)], 1)
        expected.append(model.network.tokenizer.decode(written[0], True).strip())
    decoding = Decoding(6, contrast=Contrast(2, 0.1, against))
    assert texts_of(model, [scene(1)], decoding) == by_generate == expected
    assert expected != texts_of(model, [scene(1)], SHORT)


def test_alpha_zero_is_ordinary_decoding(model):
    plain = texts_of(model, [scene(1)], SHORT)
    assert texts_of(model, [scene(1)], Decoding(6, contrast=Contrast(alpha=0))) == plain
    inputs = chat(model, [1] * 4, TEXTS)
    assert generated(model, inputs, VisualContrast(model.network.model, noised(inputs), 0)) == plain


def test_the_piece_takes_a_padded_batch_but_only_one_call(model):
    piece = VisualContrast(model.network.model, chat(model, [None] * 4, TEXTS))
    inputs = chat(model, [1] * 4, TEXTS)
    expected = texts_of(model, [scene(1)], Decoding(6, contrast=Contrast(against="none")))
    assert generated(model, inputs, piece) == expected
    with pytest.raises(ValueError, match="new one for each call"):
        generated(model, inputs, piece)


def test_the_published_noise_weights_and_cut():
    assert noise_weights(500) == pytest.approx((0.8630, 0.5052), abs=1e-4)
    assert noise_weights(999) == pytest.approx((0.2850, 0.9585), abs=1e-4)
    real, degraded = torch.tensor([3.0, 2.0, 0.0]), torch.tensor([4.0, 0.0, -50.0])
    assert contrasted(real, degraded, 1, 0.1).tolist() == [2, 4, -math.inf]


def test_samples_depend_on_the_seed_and_not_on_the_batch(model):
    together = texts_of(model, [scene(1)], Decoding(6, 1.0))
    assert texts_of(model, [scene(1, [text]) for text in TEXTS], Decoding(6, 1.0)) == together
    assert texts_of(model, [scene(1)], Decoding(6, 1.0, seed=1)) != together


def test_option_probabilities_are_the_networks(model):
    vocabulary = model.network.tokenizer.get_vocab()
    [replies] = model.answer([scene(1, options=YES_NO)], SHORT)
    for text, reply in zip(TEXTS, replies, strict=True):
        chances = model.network.model(**chat(model, [1], [text])).logits[0, -1].softmax(0).tolist()
        yes, no = (
            sum(chances[vocabulary[name]] for name in names if name in vocabulary)
            for names in (
                ["Yes", "ĠYes", "yes", "Ġyes", "YES", "ĠYES"],
                ["No", "ĠNo", "no", "Ġno", "NO", "ĠNO"],
            )
        )
        assert reply.probabilities[0] == pytest.approx(yes / (yes + no), abs=1e-3)
        assert reply.text == ("Yes" if yes > no else "No")


def test_what_cannot_be_asked_fails_alone(model):
    scenes = [Scene((b"junk",), [Prompt("What?")]), scene(1, ["A <image>?", "a " * 9000, "What?"])]
    [broken], [control, long, fine] = model.answer(scenes, SHORT)
    assert "not an image" in broken.failure
    assert "control token <image>" in control.failure
    assert "the model reads 8,192" in long.failure
    assert fine.text and fine.truncated
