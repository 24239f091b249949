import pytest

import mmaudit

THINGS = ["dog", "bus", "kite", "zebra", "toothbrush", "giraffe"]
# Nobody labelled the cat in cat.png or the cup in cup.png.
LABELS = {
    "cat.png": THINGS[:3],
    "cup.png": ["cat", *THINGS[3:]],
    "cups.png": ["cat", "cup", "dog"],
    "broken.png": ["cat", "cup", "bus"],
}


def negatives(result):
    return set(result.questions.filter(label="no").select("image", "object").rows())


def test_what_the_detector_sees_is_never_a_no(real_photos, small_detector, tmp_path):
    options = {"annotations": LABELS, "images": real_photos, "size": 3}
    unseen = {("cat.png", "cat"), ("cup.png", "cup")}
    assert unseen & negatives(mmaudit.build_pope(**options | {"size": 4}, detector="none"))
    options["detector"] = small_detector
    for seed in (0, 1):
        result = mmaudit.build_pope(**options, seed=seed, output=tmp_path / "run")
        assert set(result.vetoes.objects.select("image", "object").rows()) == unseen
        assert not unseen & negatives(result)
        assert set(result.questions["image"]) == {"cat.png", "cup.png", "cups.png"}
        assert set(result.questions.group_by("split", "image", "label").len()["len"]) == {3}
    assert (tmp_path / "run/vetoed.parquet").exists()
    with pytest.raises(mmaudit.MmauditError, match=r"only 3 images.*not an image"):
        mmaudit.build_pope(**options | {"size": 4})
    with pytest.raises(mmaudit.MmauditError, match="needs the images"):
        mmaudit.build_pope(**options | {"images": None})
