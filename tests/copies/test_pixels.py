from importlib.resources import files
from itertools import permutations

import numpy as np
import pytest
from PIL import Image, ImageDraw

from benchmarks.leakage_samples import EDITS, chart, encoded, screenshot
from mmaudit.copies.pixels import Picture, same_picture
from tests.tiny_models import picture


def photo(name):
    return Image.open(files("skimage") / "data" / name).convert("RGB")


def same(first, second):
    return same_picture(Picture(encoded(first, "PNG")), Picture(encoded(second))) is not None


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_photo_is_a_copy_either_way_round(edit):
    original = photo("coffee.png")
    assert same(original, EDITS[edit](original))
    assert same(EDITS[edit](original), original)


@pytest.mark.parametrize("edit", ["resized", "cropped", "mirrored", "grey", "banner", "padded"])
def test_edited_drawings_and_smooth_pictures_are_copies(edit):
    for original in (chart(0), screenshot(0), photo("clock_motion.png")):
        assert same(original, EDITS[edit](original))


@pytest.mark.parametrize("edit", ["resized", "squashed", "grey", "banner", "padded"])
def test_one_template_with_other_content_is_no_copy(edit):
    assert not same(chart(2), EDITS[edit](chart(5)))
    assert not same(screenshot(0), EDITS[edit](screenshot(1)))


def test_a_brightened_chart_is_a_copy_though_its_pale_lines_are_gone():
    assert same(chart(5), EDITS["brightened"](chart(5)))
    assert not same(chart(2), EDITS["brightened"](chart(5)))


def test_unrelated_gradients_are_no_copies():
    gradients = [Picture(encoded(picture(seed), "PNG")) for seed in range(14)]
    assert not any(same_picture(*pair) for pair in permutations(gradients, 2))


def test_one_longer_bar_makes_another_chart():
    longer = chart(0)
    ImageDraw.Draw(longer).rectangle((89, 205, 625, 250), "#2ca02c")
    assert not same(chart(0), longer)


def test_a_second_view_of_one_scene_is_no_copy():
    assert not same(photo("motorcycle_left.png"), photo("motorcycle_right.png"))


def test_plain_shapes_and_blanks_are_not_crops_of_each_other():
    def disc(box, colour="red"):
        image = Image.new("RGB", (300, 300), "white")
        ImageDraw.Draw(image).ellipse(box, colour)
        return image

    middle = disc((80, 80, 220, 220))
    assert same(middle, EDITS["resized"](middle))
    assert not same(middle, disc((40, 40, 260, 260)))
    assert not same(middle, disc((20, 80, 160, 220)))
    assert not same(middle, disc((80, 80, 220, 220), "green"))
    assert not same(Image.new("RGB", (64, 64), "white"), Image.new("RGB", (90, 64), "white"))


@pytest.mark.parametrize("size", [(1, 1), (3, 2000), (2000, 1), (17, 17)])
def test_odd_sizes_are_no_copy_of_a_photo(size):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 255, (*size, 3), np.uint8))
    assert not same(noise, photo("coffee.png"))
    assert not same(photo("coffee.png"), noise)


def test_mmvp_pairs_are_not_copies(shared):
    folder = shared / "mmvp" / "images"
    for first in (*range(1, 40, 2), 131, 179, 293):
        pair = (Picture((folder / f"{n}.jpg").read_bytes()) for n in (first, first + 1))
        assert same_picture(*pair) is None, first
