import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from mmaudit import MmauditError
from mmaudit.sources.annotations import coco_ids, read_annotations
from mmaudit.sources.annotations.names import AMBIGUOUS, NOT_ANNOTATED, NOT_COCO


def coco(images, objects=(), categories=("dog", "fork")):
    return {
        "images": [{"id": i, "file_name": n, "width": 200, "height": 100} for i, n in images],
        "annotations": [
            {"image_id": i, "category_id": categories.index(c), "bbox": [20, 10, 100, 50]}
            for i, c in objects
        ],
        "categories": [{"id": n, "name": name} for n, name in enumerate(categories)],
    }


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return [folder / name for name in files]


def status(annotations, name, *categories):
    images = annotations.match(pl.Series([name] * len(categories)))
    assert not images["image"].has_nulls()
    return annotations.status(images.with_columns(category=pl.Series(categories))).to_list()


def matched(annotations, *names):
    found = annotations.match(pl.Series(names))
    ids = annotations.images["id"].gather(found["image"])
    return found["reason"].fill_null(ids).to_list()


def test_coco_agrees_with_pycocotools(shared):
    from pycocotools.coco import COCO

    folder = shared / "tiny-coco/annotations"
    reference, ours = COCO(folder / "instances_val2017.json"), read_annotations(folder)
    assert ours.images.height == 100
    assert ours.captions.height == 500
    for image in reference.imgs.values():
        number = ours.match(pl.Series([image["id"]]))["image"][0]
        objects = ours.objects.filter(image=number).rows(named=True)
        expected = reference.imgToAnns[image["id"]]
        for found, wanted in zip(objects, expected, strict=True):
            assert found["category"] == reference.cats[wanted["category_id"]]["name"]
            assert found["crowd"] == wanted["iscrowd"]
            assert found["x0"] * image["width"] == pytest.approx(wanted["bbox"][0])
            assert found["area"] * image["width"] * image["height"] == pytest.approx(wanted["area"])


@pytest.mark.parametrize(
    "place",
    [
        "coco_format_v2",
        "cvat_format/annotations.xml",
        "openimages_format/all_bounding_boxes.csv",
        "pascalvoc_format",
        "yolo_format",
        "yolo_format/obj_train_data",
    ],
)
def test_formats_of_the_same_labels_agree(shared, place):
    folder = shared / "voc-multiformat"
    names = pl.Series("name", sorted(f"images/{p.name}" for p in (folder / "images").iterdir()))

    def objects(place):
        annotations = read_annotations(folder / "gts" / place)
        named = annotations.match(names).with_columns(names).join(annotations.objects, on="image")
        named = named.select("name", "category", "x0", "y0", "x1", "y1")
        return named.sort("name", "category", (pl.col("x0") + pl.col("y1") * 1.37))

    assert objects(place).height == 273
    assert_frame_equal(objects(place), objects("coco_format_v1"), abs_tol=1e-4)


def test_lvis_knows_only_verified_negatives(shared):
    lvis = read_annotations(shared / "formats/lvis/lvis_val_100.json")
    negative = lvis.categories["category"][283]
    assert status(lvis, "266409", negative, "acorn") == [False, None]
    assert lvis.label_sets.is_empty()


def test_llava_rows_cover_coco_and_have_captions(shared):
    rows = read_annotations(shared / "llava-coco/caps_boxes_coco2014_val_80.jsonl")
    assert status(rows, "COCO_val2014_000000296284.jpg", "donut", "toaster") == [True, False]
    assert rows.captions["caption"][0].startswith("A donut shop")


@pytest.mark.parametrize("source", [coco([(42, "000000000042.jpg")]), {"42": ["dog"]}])
def test_coco_ids_agree_and_other_numbers_do_not(source):
    annotations = read_annotations(source)
    same = ["42", "000000000042", "COCO_val2014_000000000042.jpg", "coco\\train2017\\42.JPG"]
    same += ["http://images.cocodataset.org/val2017/000000000042.jpg?a=1"]
    assert matched(annotations, *same) == ["42"] * 5
    assert matched(annotations, 42) == matched(annotations, 42.0) == ["42"]
    others = ["vg/VG_100K_2/42.jpg", "/data/gqa/images/42.jpg", "ocr_vqa/000000000042.jpg"]
    assert matched(annotations, *others) == [NOT_COCO] * 3
    assert matched(annotations, "43", "a42.jpg", None) == [NOT_ANNOTATED] * 3
    assert coco_ids(pl.Series([same[2], others[0], "42.jpg"])).to_list() == [42, None, None]


def test_visual_genome_maps_to_coco(tmp_path):
    genome = [{"image_id": 7, "coco_id": 42}, {"image_id": 42, "coco_id": None}]
    annotations = read_annotations([{"42": ["dog"]}, *write(tmp_path, {"image_data.json": genome})])
    names = ["vg/VG_100K/7.jpg", "gqa/images/7.jpg", "vg/VG_100K/42.jpg", "ocr_vqa/images/7.jpg"]
    assert matched(annotations, *names) == ["42", "42", NOT_COCO, NOT_COCO]


def test_names_match_by_the_end_of_the_path_and_never_by_chance():
    names = ["a/x.jpg", "b/x.jpg", "y.jpg", "z.jpg", "z.png", "vg/9.jpg"]
    annotations = read_annotations(coco(enumerate(names, 1)))
    asked = ["data/a/x.jpg", "b/x.png", "/any/y.jpg", "y", "z.png", "3", "data/vg/9.jpg"]
    assert matched(annotations, *asked) == ["1", "2", "3", "3", "5", "3", "6"]
    assert matched(annotations, "x.jpg", "z") == [AMBIGUOUS] * 2
    assert matched(annotations, "c/x.jpg", "3.jpg", "000000000003.jpg") == [NOT_ANNOTATED] * 3


def test_files_merge_by_image_and_keep_their_own_coverage():
    train = coco([(1, "a.jpg"), (2, "b.jpg")], [(1, "dog")])
    valid = coco([(1, "c.jpg"), (5, "b.jpg")], [(1, "cat")], categories=("cat",))
    captions = {"annotations": [{"image_id": "2", "caption": "A lawn."}]}
    merged = read_annotations([train, valid, train, captions])
    assert merged.objects.height == 2
    assert status(merged, "a.jpg", "dog", "fork", "cat") == [True, False, None]
    assert status(merged, "b.jpg", "dog", "cat") == [False, False]
    assert status(merged, "c.jpg", "dog", "cat") == [None, True]
    assert merged.captions.rows() == [(1, "A lawn.")]
    assert matched(merged, "1") == [AMBIGUOUS]
    assert not read_annotations(captions).checkable.any()
    assert not read_annotations({**train, "annotations": None}).checkable.any()


def test_a_map_covers_the_names_it_uses_unless_it_is_given_a_list(tmp_path):
    names = {"a": ["dog"], "b": []}
    assert status(read_annotations(names), "b.jpg", "dog", "fork") == [False, None]
    listed = read_annotations([names, *write(tmp_path, {"classes.txt": "dog\nfork\n"})])
    assert status(listed, "b.jpg", "dog", "fork") == [False, False]


def test_open_images(tmp_path):
    files = {
        "boxes.csv": "ImageID,LabelName,XMin,XMax,YMin,YMax,IsGroupOf\n0a,/m/1,0.1,0.6,0.2,0.4,1\n",
        "labels.csv": "ImageID,Source,LabelName,Confidence\n0a,verification,/m/2,0\n"
        "0a,machine,/m/3,0\n0a,verification,/m/9,1\n",
        "names.csv": "/m/1,Dog\n/m/2,Fork\n/m/3,Cat\n",
    }
    paths = write(tmp_path, files)
    annotations = read_annotations(paths)
    assert status(annotations, "train/0a.jpg", "Dog", "Fork", "Cat") == [True, False, None]
    assert annotations.objects.row(0)[2:] == pytest.approx((0.1, 0.2, 0.6, 0.4, 0.1, True))
    with pytest.raises(MmauditError, match="class descriptions"):
        read_annotations(paths[:2])


def test_voc_goes_by_the_xml_files_name_first(tmp_path):
    xml = "<annotation><filename>%s</filename><object><name>%s</name></object></annotation>"
    write(tmp_path, {"a.xml": xml % ("caf\u00e9.jpg", "dog"), "b.xml": xml % ("a.jpg", "cat")})
    voc = read_annotations(tmp_path)
    for name in ("a.jpg", "photos/cafe\u0301.jpg"):
        assert status(voc, name, "dog", "cat", "fork") == [True, False, None]


def test_ultralytics_layout(tmp_path):
    files = {
        "data.yaml": "names:\n  0: dog\n  1: no\n",
        "labels/train/1.txt": "0 0.1 0.2 0.5 0.2 0.3 0.9\n",
        "labels/val/1.txt": "",
        "train2017.txt": "images/train/1.jpg",
    }
    annotations = read_annotations(write(tmp_path, files)[0])
    assert status(annotations, "images/train/1.jpg", "dog", "no") == [True, False]
    assert status(annotations, "images/val/1.jpg", "dog") == [False]
    assert annotations.objects.row(0)[2:6] == (0.1, 0.2, 0.5, 0.9)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.json": ""}, "is empty"),
        ({"a.json": [{"image": "a", "text": "b"}] * 2}, "its rows have image, text"),
        ({"a.json": {"a": 1}}, "cannot be read as annotations"),
        ({"a.json": {"annotations": [{"image_id": 1, "category_id": 3}]}}, "category id 3"),
        ({"a.json": {"annotations": [{"image_id": 1}]}}, r"annotations\[0\] has neither"),
        ({"a.json": coco([(1, "a.jpg"), (1, "b.jpg")])}, "both have the id 1"),
        ({"a.xml": "<annotation>"}, "not valid XML"),
        ({"a.csv": "a,b\n1,2\n"}, "no column for the image"),
        ({"a.txt": "0 0.5 0.5 0.1 0.1"}, "no names for their classes"),
        ({"a.txt": "\n2 0.5 0.5 0.1 0.1", "obj.names": "dog"}, "line 2: class 2"),
        ({"a.txt": "0 0.5", "obj.names": "dog"}, "line 1: .* not a class number and a box"),
        ({}, "holds no annotation files"),
    ],
)
def test_bad_annotations_are_explained(tmp_path, files, message):
    write(tmp_path, files)
    with pytest.raises(MmauditError, match=message):
        read_annotations(tmp_path)
