import numpy as np
import pytest
import torch

import mmaudit
from mmaudit.models.mixture import AdditiveMixture, InterleavedMixture, PatchFeatures
from tests.tiny_models import picture, write_open_clip


def test_patch_features_are_the_libraries_own(tiny_clip, tiny_ssl):
    import open_clip
    import timm

    features = PatchFeatures(tiny_clip, tiny_ssl).train()
    pixels = features.preprocess(picture(0))[None]
    clip, ssl = features(pixels)

    model, _, transform = open_clip.create_model_and_transforms(f"local-dir:{tiny_clip}")
    seen = []
    model.visual.transformer.resblocks[-2].register_forward_hook(lambda *a: seen.append(a[2]))
    model.eval().encode_image(transform(picture(0))[None])
    torch.testing.assert_close(clip, seen[0][:, 1:])
    network = timm.create_model(f"local-dir:{tiny_ssl}", pretrained=True).eval()
    torch.testing.assert_close(ssl, network.forward_features((pixels - 0.5) / 0.25)[:, 1:])


def test_unlike_encoders_mix_and_only_the_mixture_trains(tmp_path, tiny_ssl):
    coarse = write_open_clip(tmp_path, image_size=32, patch_size=16, width=64)
    features = PatchFeatures(str(coarse), tiny_ssl)
    pixels = features.preprocess(picture(0))[None]
    for mixture, shape in (
        (AdditiveMixture(*features.widths), (1, 4, 64)),
        (InterleavedMixture(*features.widths, 10), (1, 8, 10)),
    ):
        tokens = mixture(*features(pixels))
        assert tokens.shape == shape
        tokens[..., 0].sum().backward()
        assert all(parameter.grad.any() for parameter in mixture.parameters())
    assert not any(parameter.requires_grad for parameter in features.parameters())


def test_the_two_formulas():
    clip, ssl = torch.randn(2, 1, 3, 8, generator=torch.Generator().manual_seed(0))
    added = AdditiveMixture(8, 8, 0.75, normalize=False)(clip, ssl)
    torch.testing.assert_close(added, 0.75 * clip + 0.25 * ssl)
    scaled = AdditiveMixture(8, 8, 0.75)
    torch.testing.assert_close(scaled(clip, 100 * ssl), scaled(clip, ssl), atol=1e-4, rtol=0)
    woven = InterleavedMixture(8, 8, 5)
    torch.testing.assert_close(woven(clip, ssl)[:, 0::2], woven.clip_projector(clip))
    torch.testing.assert_close(woven(clip, ssl)[:, 1::2], woven.ssl_projector(ssl))
    with pytest.raises(mmaudit.MmauditError, match="same patches"):
        woven(clip, ssl[:, 1:])


def test_the_report_counts_what_the_additive_mixture_separates(cli, tmp_path):
    random = np.random.default_rng(0)
    clip, ssl = 1 + random.normal(0, 0.2, (20, 16)), random.normal(0.5, 1, (20, 16))
    mined = mmaudit.mine_blind_pairs(
        clip_embeddings=clip, ssl_embeddings=ssl, output=tmp_path / "pairs"
    )
    unit = (torch.nn.functional.normalize(torch.tensor(v)) for v in (clip, ssl))
    pad = torch.nn.functional.pad
    apart = pad(next(unit), (0, 16)), pad(next(unit), (16, 0))
    a, b = mined.pairs["id_a"].to_list(), mined.pairs["id_b"].to_list()
    summary = cli.json("mix-features", mined.run, "-o", tmp_path / "mixed")
    highest = mmaudit.mix_features(mined.run).pairs["highest_weight"]
    for row in summary["weights"]:
        mixed = AdditiveMixture(32, 32, row["weight"], normalize=False)(*apart)
        cosines = torch.cosine_similarity(mixed[a], mixed[b])
        assert row["separated"] == (cosines <= 0.95).sum() == (highest >= row["weight"]).sum()
        assert row["far_apart"] == (cosines < 0.6).sum()
    assert 0 == summary["weights"][0]["separated"] < summary["weights"][1]["separated"] < len(a)
