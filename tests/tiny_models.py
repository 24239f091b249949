"""Real open_clip and timm networks, small enough to run in milliseconds, and images for them."""

import io
import json

import numpy as np
from PIL import Image

SMALL_CLIP = "timm/vit_base_patch32_clip_224.openai"
SMALL_SSL = "timm/vit_small_patch14_dinov2.lvd142m"
SMALL_VLM = "HuggingFaceTB/SmolVLM-256M-Instruct"


def write_open_clip(folder, preprocess=None, seed=0, words=8, **vision):
    import torch
    from open_clip import CLIP
    from safetensors.torch import save_file

    config = {
        "embed_dim": 32,
        "quick_gelu": True,
        "vision_cfg": {"image_size": 48, "patch_size": 8, "layers": 2, "width": 256} | vision,
        "text_cfg": {"vocab_size": words, "width": 8, "heads": 1, "layers": 1},
    }
    torch.manual_seed(seed)
    folder.mkdir(parents=True, exist_ok=True)
    save_file(CLIP(**config).state_dict(), folder / "open_clip_model.safetensors")
    described = {"model_cfg": config, "preprocess_cfg": preprocess or {}}
    (folder / "open_clip_config.json").write_text(json.dumps(described))
    return folder


def write_timm(folder, **preprocess):
    import timm
    import torch
    from safetensors.torch import save_file

    arguments = {"img_size": 48, "patch_size": 8, "embed_dim": 256, "depth": 1, "num_heads": 4}
    torch.manual_seed(1)
    network = timm.create_model("vit_tiny_patch16_224", num_classes=0, **arguments)
    folder.mkdir(parents=True, exist_ok=True)
    save_file(network.state_dict(), folder / "model.safetensors")
    settings = {"input_size": [3, 48, 48], "mean": [0.5] * 3, "std": [0.25] * 3, "crop_pct": 0.9}
    described = {
        "architecture": "vit_tiny_patch16_224",
        "num_classes": 0,
        "model_args": arguments,
        "pretrained_cfg": settings | {"interpolation": "bicubic", "num_classes": 0} | preprocess,
    }
    (folder / "config.json").write_text(json.dumps(described))
    return folder


def picture(seed, size=(64, 48)):
    """Smooth random colours, different for each seed."""
    random = np.random.default_rng(seed)
    colours = random.integers(0, 128, 3) + random.integers(0, 128, (3, 3, 3))
    return Image.fromarray(colours.astype(np.uint8)).resize(size, Image.Resampling.BICUBIC)


def encoded(image, kind="PNG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def write_pictures(folder, seeds):
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        picture(seed).save(folder / f"{seed}.png")
    return folder


def write_vlm(folder):
    """SmolVLM's processor and architecture, with a few random weights and 32-pixel images."""
    import torch
    import transformers

    processor = transformers.AutoProcessor.from_pretrained(
        SMALL_VLM,
        image_seq_len=4,
        do_image_splitting=False,
        size={"longest_edge": 32},
        max_image_size={"longest_edge": 32},
    )
    config = transformers.AutoConfig.from_pretrained(SMALL_VLM, scale_factor=2)
    size = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
    size |= {"num_attention_heads": 2, "initializer_range": 0.3}
    config.text_config.update(size | {"num_key_value_heads": 2, "head_dim": 16})
    config.vision_config.update(size | {"image_size": 32, "patch_size": 8})
    config.initializer_range = 0.3
    torch.manual_seed(0)
    transformers.AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def write_llm(folder, vlm):
    """A text-only model with no chat template, from the folder of `write_vlm`."""
    import transformers

    config = transformers.AutoConfig.from_pretrained(vlm).text_config
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(vlm)
    tokenizer.chat_template = None
    tokenizer.save_pretrained(folder)
    return folder
