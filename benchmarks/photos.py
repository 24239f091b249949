"""`mine-blind-pairs` on photos from an empty store, against the plain way.

python -m benchmarks.photos FOLDER [FOLDER ...]

The plain way runs both ViT-L/14 encoders in fp32 over every image, then a flat search.
"""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import time_mmaudit, time_python
from benchmarks.vectors import flat_pairs

CLIP_MODEL = "timm/vit_large_patch14_clip_224.openai"
SSL_MODEL = "timm/vit_large_patch14_dinov2.lvd142m"


def plain_pairs(folders):
    import open_clip
    import timm
    import torch
    from PIL import Image

    paths = [path for folder in folders for path in sorted(Path(folder).rglob("*.jpg"))]

    @torch.inference_mode()
    def encode(network, transform):
        batches = (
            torch.stack([transform(Image.open(path).convert("RGB")) for path in paths[at : at + 8]])
            for at in range(0, len(paths), 8)
        )
        return torch.nn.functional.normalize(torch.cat([network(b) for b in batches])).numpy()

    model, transform = open_clip.create_model_from_pretrained(f"hf-hub:{CLIP_MODEL}")
    clip = encode(model.eval().encode_image, transform)
    model = timm.create_model(f"hf-hub:{SSL_MODEL}", pretrained=True, img_size=224).eval()
    ssl = encode(model, timm.data.create_transform(224, interpolation="bicubic", crop_pct=1))
    return [(paths[a].name, paths[b].name) for a, b in flat_pairs(clip, ssl.__getitem__)]


def compare(folders):
    import polars as pl

    from mmaudit.models import find_model

    for name in (CLIP_MODEL, SSL_MODEL):  # neither side pays for the download or a cold disk
        with find_model(name).weights.open("rb") as weights:
            while weights.read(1 << 24):
                pass
    with tempfile.TemporaryDirectory() as name:
        run, store = Path(name, "run"), Path(name, "store")
        ours = time_mmaudit("mine-blind-pairs", *folders, "-o", run, "--store", store)
        found = pl.read_parquet(run / "pairs.parquet").select("id_a", "id_b").rows()
    plain = time_python("-m", "benchmarks.photos", "--plain", *folders)
    names = {frozenset(Path(image).name for image in pair) for pair in found}
    same = names == set(map(frozenset, json.loads(plain.stdout)))
    summary = json.loads(ours.stdout)
    print(f"{summary['images']} photos, {len(found)} pairs, same pairs: {same}")
    print(f"mmaudit    {ours}; encoded {summary['encoded']}")
    print(f"plain way  {plain}")
    print(f"ratio      {plain.seconds / ours.seconds:.2f}")


if __name__ == "__main__":
    if sys.argv[1] == "--plain":
        print(json.dumps(plain_pairs(sys.argv[2:])))
    else:
        compare(sys.argv[1:])
