"""A Hub cache of tiny networks with random weights, under the names that the manual uses."""

import re
from pathlib import Path

from mmaudit.sources.annotations.part import COCO_CLASSES
from tests import tiny_models
from tests.manual.pages import ROOT
from tests.manual.stand_ins import MODELS

_LAYERS = {
    "hidden_size": 8,
    "intermediate_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
}
_VISION = _LAYERS | {"image_size": 32, "patch_size": 16}
_SQUARE = {"height": 32, "width": 32}


def write_cache(folder, ssl, vlm):
    networks = {
        # With so wrong a mean, it sees all pictures as alike.
        "clip": tiny_models.write_open_clip(folder / "clip", {"mean": [-3] * 3}, words=49_408),
        "ssl": Path(ssl),
        "vlm": Path(vlm),
        "llm": tiny_models.write_llm(folder / "llm", vlm),
        "detector": _write(folder / "detr", _detr),
        "open detector": _write(folder / "owl", _owl),
        "checker": _write(folder / "blip", _blip),
    }
    recipes = "".join(path.read_text() for path in ROOT.glob("pipelines/*.yaml"))
    for name, kind in MODELS.items():
        repository = folder / f"models--{name.replace('/', '--')}"
        for part in ("refs", "snapshots"):
            (repository / part).mkdir(parents=True)
        (repository / "refs/main").write_text(main := "0" * 40)
        for commit in {main, *re.findall(rf"{name}@(\w{{40}})", recipes)}:
            (repository / "snapshots" / commit).symlink_to(networks[kind])
    return folder


def _write(folder, make):
    import torch
    import transformers

    torch.manual_seed(0)
    for part in make(transformers):
        part.save_pretrained(folder)
    return folder


def _detr(hf):
    backbone = hf.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1], out_indices=[1])
    config = hf.DetrConfig(
        backbone_config=backbone,
        **dict.fromkeys(("d_model", "encoder_ffn_dim", "decoder_ffn_dim"), 32),
        encoder_layers=1,
        decoder_layers=1,
        num_queries=4,
        id2label=dict(enumerate(COCO_CLASSES)),
    )
    network = hf.DetrForObjectDetection(config)
    # A score of 0.3 everywhere: enough to believe a text, and too little to doubt annotations.
    network.class_labels_classifier.weight.data.zero_()
    network.class_labels_classifier.bias.data[COCO_CLASSES.index("dog")] = 3.5
    return network, hf.DetrImageProcessor(size=_SQUARE)


def _owl(hf):
    tokenizer = hf.CLIPTokenizer(vocab={"<|startoftext|>": 0, "<|endoftext|>": 1}, merges=[])
    text = _LAYERS | {"vocab_size": 2, "bos_token_id": 0, "eos_token_id": 1}
    config = hf.OwlViTConfig(text_config=text, vision_config=_VISION, projection_dim=8)
    processor = hf.OwlViTProcessor(hf.OwlViTImageProcessor(size=_SQUARE), tokenizer)
    return hf.OwlViTForObjectDetection(config), processor


def _blip(hf):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "yes", "no"]
    tokenizer = hf.BertTokenizer(vocab={word: n for n, word in enumerate(words)})
    text = _LAYERS | {"vocab_size": len(words), "bos_token_id": 2, "sep_token_id": 3}
    config = hf.BlipConfig(text_config=text, vision_config=_VISION)
    processor = hf.BlipProcessor(hf.BlipImageProcessor(size=_SQUARE), tokenizer)
    return hf.BlipForQuestionAnswering(config), processor
