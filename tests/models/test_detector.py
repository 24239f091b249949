import json
import shutil
from importlib.resources import files
from pathlib import Path

import pytest

from mmaudit import MmauditError
from mmaudit.models.detectors import find_detector
from mmaudit.sources.annotations.part import COCO_CLASSES
from mmaudit.sources.images import decode_image
from mmaudit.store.cached_detector import CachedDetector
from tests.small_detector import DETR


def test_labels_that_coco_never_trained_are_not_offered():
    model = find_detector(DETR)
    assert "plate" in model.config["id2label"].values()
    assert sorted(model.labels) == sorted(COCO_CLASSES)


def test_boxes_are_kept_by_content_and_a_damaged_shard_is_redone(
    small_detector, real_photos, tmp_path, capsys
):
    capsys.readouterr()
    model, cat = find_detector(small_detector), (real_photos / "cat.png").read_bytes()
    first = CachedDetector(tmp_path, model, "cpu")
    label, score, x0, y0, x1, y1 = first.detect(cat, ["cat"])[0]
    assert (label, score > 0.9, 0.6 < (x1 - x0) * (y1 - y0) <= 1) == ("cat", True, True)
    assert first.detect(cat, ["bus"]) == []
    assert "Loading weights" not in capsys.readouterr().err
    first.save()
    (tmp_path / model.key / "boxes/cut.parquet").write_bytes(b"PAR1")
    second = CachedDetector(tmp_path, model, "cpu")
    assert second.detect(cat, ["cat"])[0] == pytest.approx((label, score, x0, y0, x1, y1))
    assert (first.detected, second.detected) == (1, 0)


def test_detections_of_format_1_are_used_as_they_are(tmp_path):
    """If this fails, keys or tables have changed, and users' stores need a migration."""
    stored = Path(__file__).parent.parent / "stored"
    store = shutil.copytree(stored / "detections-1", tmp_path / "store")
    detector = CachedDetector(store, find_detector(DETR), "cpu")
    assert (
        detector.detect((files("skimage") / "data/chelsea.png").read_bytes(), ["cat"])[0][1] > 0.9
    )
    assert detector.detected == 0


def test_owl_gives_the_scores_of_its_own_forward_pass(real_photos, tmp_path):
    import torch

    cup = (real_photos / "cup.png").read_bytes()
    cached = CachedDetector(tmp_path, find_detector("google/owlvit-base-patch32"), "cpu")
    names = ["saucer", "fire extinguisher"]
    boxes = cached.detect(cup, names)
    best = [max((box[1] for box in boxes if box[0] == name), default=0) for name in names]
    detector = cached._detector
    inputs = detector._inputs(images=decode_image(cup), text=[[f"a photo of a {n}" for n in names]])
    with torch.inference_mode():
        own = detector._network(**inputs).logits[0].sigmoid().amax(0).tolist()
    assert best[0] == pytest.approx(own[0], abs=1e-4)
    assert best[0] > 0.1 > 0.02 > max(best[1], own[1])
    cached.detect(cup, names[:1])
    assert cached.detected == 1


def test_grounding_dino_gets_a_pass_for_each_query(real_photos, tmp_path):
    import torch
    import transformers as hf

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", "cat", "dog"]
    tokenizer = hf.BertTokenizer(vocab={word: n for n, word in enumerate(words)})
    images = hf.GroundingDinoImageProcessor(size={"shortest_edge": 64, "longest_edge": 96})
    hf.GroundingDinoProcessor(images, tokenizer).save_pretrained(tmp_path / "model")
    config = hf.GroundingDinoConfig(
        backbone_config=hf.SwinConfig(
            embed_dim=8, depths=[1] * 4, num_heads=[1] * 4, window_size=2, out_indices=[2, 3, 4]
        ),
        text_config={"hidden_size": 8, "num_attention_heads": 1, "num_hidden_layers": 1}
        | {"vocab_size": 8, "intermediate_size": 8},
        **dict.fromkeys(("d_model", "encoder_ffn_dim", "decoder_ffn_dim"), 32),
        encoder_layers=1,
        decoder_layers=2,
        num_queries=4,
    )
    torch.manual_seed(0)
    hf.GroundingDinoForObjectDetection(config).save_pretrained(tmp_path / "model")
    model, cat = find_detector(str(tmp_path / "model")), (real_photos / "cat.png").read_bytes()
    both = CachedDetector(tmp_path, model, "cpu").detect(cat, ["cat", "dog"])
    alone = CachedDetector(tmp_path, model, "cpu").detect(cat, ["dog"])
    assert alone
    assert alone == [box for box in both if box[0] == "dog"]


def test_what_is_no_detector_is_refused(tiny_clip, small_detector, tmp_path):
    for name, cause in {"no such": "no folder", tiny_clip: "no readable config.json"}.items():
        with pytest.raises(MmauditError, match=cause):
            find_detector(name)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(MmauditError, match="not an object detector"):
        find_detector(str(tmp_path))
    shutil.copy(Path(small_detector, "config.json"), tmp_path)
    with pytest.raises(MmauditError, match="pickled weights"):
        find_detector(str(tmp_path))
