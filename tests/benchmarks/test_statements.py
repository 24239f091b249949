import polars as pl
import pytest
from PIL import Image

import mmaudit
from tests.tiny_models import SMALL_CLIP

ROWS = [
    ("Color", "a red wall", "red"),
    ("Color", "a blue wall", "blue"),
    ("Swapped", "a green wall", "red"),
    ("Swapped", "a red wall", "green"),
    ("Tied", "a blue wall", "blue"),
    ("Tied", "a red wall", "blue"),
    ("Missing", "a red wall", "red"),
    ("Missing", "a blue wall", None),
]


def test_mmvp_vlms_layout_is_scored_as_open_clip_would(tmp_path):
    import open_clip

    lines = ["Question ID,Type,Statement"]
    for n, (pattern, statement, colour) in enumerate(ROWS, 1):
        lines.append(f"{n},{pattern},{statement}")
        (folder := tmp_path / "set" / "MLLM_VLM Images" / pattern).mkdir(
            parents=True, exist_ok=True
        )
        if colour:
            Image.new("RGB", (64, 48), colour).save(folder / f"{n}.jpg")
    (tmp_path / "set" / "Questions.csv").write_text("\n".join(lines))
    scores = mmaudit.score_mmvp_vlm(tmp_path / "set", model=SMALL_CLIP, output=tmp_path / "run")
    assert scores.statements["correct"].to_list() == [True, True, False, False, False, True]
    assert scores.summary()["patterns"] == {"Color": 1, "Swapped": 0, "Tied": 0}
    assert scores.pair_accuracy == pytest.approx(1 / 3)
    assert scores.skipped["id"].to_list() == ["7", "8"]

    name = f"local-dir:{mmaudit.models.find_model(SMALL_CLIP).weights.parent}"
    model, _, transform = open_clip.create_model_and_transforms(name)
    image = transform(Image.open(tmp_path / "set" / scores.statements["image"][0]))[None]
    text = open_clip.get_tokenizer(name)(["a photo of a red wall"])
    cosine = model.eval().encode_image(image, True) @ model.encode_text(text, True).T
    assert scores.statements["own_cosine"][0] == pytest.approx(cosine.item(), abs=1e-5)


@pytest.mark.parametrize("ids", [[1, 2, 3], [1, 3, 4, 6]])
def test_a_missing_row_is_refused_before_it_shifts_the_pairs(ids):
    table = pl.DataFrame({"id": ids, "statement": "a wall"})
    with pytest.raises(mmaudit.MmauditError, match="has no partner"):
        mmaudit.score_mmvp_vlm(table, model=SMALL_CLIP)


def test_a_model_without_a_text_tower_is_refused(tiny_ssl):
    with pytest.raises(mmaudit.MmauditError, match="no text tower"):
        mmaudit.score_mmvp_vlm(pl.DataFrame({"id": [1, 2], "statement": "a"}), model=tiny_ssl)
