import polars as pl
import pytest

from mmaudit import MmauditError
from mmaudit.mentions import find_mentions, load_vocabulary
from mmaudit.sources.annotations.part import COCO_CLASSES


def claims(text, categories=None, files=()):
    found = find_mentions(pl.Series([text]), load_vocabulary(categories, files))
    return found.filter("claim")["category"].to_list()


def test_every_coco_class_is_found_by_its_name():
    found = find_mentions(
        pl.Series([f"I see the {name}." for name in COCO_CLASSES]), load_vocabulary()
    )
    assert found.filter("claim")["category"].to_list() == list(COCO_CLASSES)


@pytest.mark.parametrize(
    ("categories", "text", "claimed"),
    [
        (
            ["aeroplane", "tvmonitor", "sofa", "diningtable", "pottedplant", "motorbike"],
            "Jets, a TV, a couch, tables, a houseplant, a motorcycle and a fork.",
            ["aeroplane", "tvmonitor", "sofa", "diningtable", "pottedplant", "motorbike"],
        ),
        (["dog", "bear"], "A hot dog, a teddy bear and a puppy.", ["dog"]),
        (["tv/monitor"], "A television.", ["tv/monitor"]),
        (
            ["bow_(weapon)", "car_(automobile)"],
            "Two bows and a taxi.",
            ["bow_(weapon)", "car_(automobile)"],
        ),
        (["orange_(fruit)"], "An orange wall.", []),
        (["mouse_(animal)"], "A mouse nibbles cheese by a computer mouse.", ["mouse_(animal)"]),
        (["pitcher_(vessel_for_liquid)"], "A pitcher of water.", ["pitcher_(vessel_for_liquid)"]),
        (
            ["Mobile phone", "Doughnut", "Goose"],
            "An iPhone, donuts, geese.",
            ["Mobile phone", "Doughnut", "Goose"],
        ),
        (["Kitchen & dining room table"], "A table.", ["Kitchen & dining room table"]),
        (["Dog", "Puppy"], "A puppy and a beagle.", ["Puppy", "Dog"]),
        (["kitten"], "A cat.", []),
        (
            ["Cookies", "Glasses", "Strawberries"],
            "A cookie, a glass, a strawberry.",
            ["Cookies", "Strawberries"],
        ),
        (
            ["TrafficCone", "shelf", "T-shirt"],
            "Traffic cones, shelves, a t-shirt.",
            ["TrafficCone", "shelf", "T-shirt"],
        ),
        (["piñata"], "Two PIÑATAS hang there.", ["piñata"]),
        (["can", "watch"], "You can see people watch the game, and a dog can run.", []),
        (["can", "watch"], "A soda can and a watch lie there.", ["can", "watch"]),
        (["lamp"], "There is no lamp, only a lamp post.", []),
        (["chicken_(animal)"], "Grilled chicken on a plate.", []),
        ({"trash_can": ["garbage_can", "dustbin"]}, "Two dustbins.", ["trash_can"]),
        ({"sieve": ["screen"], "spectacles": ["glasses"]}, "A screen, two glasses of wine.", []),
        (["0", "?"], "0 dogs?", []),
        ([], "A dog.", []),
    ],
)
def test_words_are_derived_from_category_names(categories, text, claimed):
    assert claims(text, categories) == claimed


def test_users_extend_the_vocabulary(tmp_path):
    path = tmp_path / "words.toml"
    path.write_text(
        'ignore = "desk"\n[kinds]\ndog = ["Akita", "shiba inu"]\nsofa = "divan"\nlamp = "lantern"\n'
        '[senses.akita]\nnot_before = "in japan"\n',
        encoding="utf-8-sig",
        newline="\r\n",
    )
    text = "Two shiba inus on a divan by a desk. We saw Akita in Japan. An akita and lanterns."
    assert claims(text, files=[path]) == ["dog", "couch", "dog"]
    assert claims(text, ["lamp"], [path]) == ["lamp"]
    assert claims(text) == ["dining table"]


def test_users_words_come_first_and_typos_are_named(tmp_path, capsys):
    path = tmp_path / "words.toml"
    path.write_text('[kinds]\nvehicle = "car, bus"\nbicycle = "scooter"\ndgo = "akita"')
    assert claims("A car and a scooter.", ["vehicle", "bicycle", "motorcycle"], [path]) == [
        "vehicle",
        "bicycle",
    ]
    assert "no category called dgo" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("dog, puppy", "line 1"),
        ("[kind]\ndog = 'akita'", "unknown field `kind`"),
        ("[kinds]\ndog = 3", "got `int`"),
        ("[senses.dog]\ntraits = 'furry'", "'furry'"),
    ],
)
def test_a_faulty_file_is_refused(tmp_path, content, cause):
    (tmp_path / "words.toml").write_text(content)
    with pytest.raises(MmauditError, match=f"words.toml.*{cause}"):
        load_vocabulary(files=[tmp_path / "words.toml"])
