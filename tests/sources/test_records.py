import gzip
import json

import fsspec
import msgspec
import polars as pl
import pytest

from mmaudit import MmauditError
from mmaudit.sources.records import json_rows, read_batches, read_rows

ROWS = [{"id": n, "text": f"café }}\n{{ {n}", "turns": [{"a": 1}, {"a": 2}]} for n in range(9)]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
SHAPES = {
    "array": json.dumps(ROWS),
    "indented array": json.dumps(ROWS, indent=2) + "\n",
    "lines": LINES,
    "windows lines": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "concatenated": "".join(map(json.dumps, ROWS)),
    "indented objects": "\n".join(json.dumps(row, indent=1) for row in ROWS),
    "wrapped": json.dumps({"info": {"n": 9}, "data": ROWS, "end": 1}, indent=1),
}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(json_rows, "_BLOCK_BYTES", 200)
    monkeypatch.setattr(json_rows, "BATCH_ROWS", 2)


def saved(tmp_path, content):
    path = tmp_path / "rows.json"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize("shape", SHAPES)
def test_every_json_shape_gives_the_rows_and_keeps_its_bytes(tmp_path, shape):
    path = saved(tmp_path, SHAPES[shape])
    batches = list(read_batches(path, within=["data"]))
    assert [row for batch in batches for row in batch.rows()] == ROWS
    assert [b.start + i for b in batches for i in range(len(b))] == list(range(9))
    assert b"".join(b.data[slice(*b.piece)] for b in batches) == path.read_bytes()
    assert [json.loads(b.data[slice(*span)]) for b in batches for span in b.spans] == ROWS


@pytest.mark.parametrize("shape", ["array", "lines", "indented objects"])
def test_files_stream(tmp_path, shape):
    assert max(len(batch.data) for batch in read_batches(saved(tmp_path, SHAPES[shape]))) < 400


@pytest.mark.parametrize("block", range(20, 130, 3))
def test_what_only_looks_like_a_break_between_rows_is_none(tmp_path, monkeypatch, block):
    monkeypatch.setattr(json_rows, "_BLOCK_BYTES", block)
    rows = [{"id": n} for n in range(5)] + [{"id": [{"id": 1}, {"id": 2}] * 9}, {"id": 7}]
    path = saved(tmp_path, json.dumps(rows))
    batches = list(read_batches(path))
    assert [row for batch in batches for row in batch.rows()] == rows
    assert b"".join(b.data[slice(*b.piece)] for b in batches) == path.read_bytes()


def test_other_sources_give_the_same_rows(tmp_path):
    from datasets import Dataset, DatasetDict

    table, dataset = pl.DataFrame(ROWS), Dataset.from_list(ROWS)
    (tmp_path / "shards").mkdir()
    table[:4].write_parquet(tmp_path / "shards/0.parquet")
    table[4:].write_parquet(tmp_path / "shards/1.parquet")
    dataset.save_to_disk(tmp_path / "saved")
    with fsspec.open("memory://records/rows", "wb") as file:
        table.write_parquet(file)
    sources = [ROWS, table, table.to_arrow(), dataset, dataset.to_iterable_dataset()]
    sources += [DatasetDict(train=dataset), tmp_path / "shards", tmp_path / "saved"]
    sources += ["memory://records/rows", saved(tmp_path, gzip.compress(LINES.encode()))]
    for source in sources:
        assert list(read_rows(source)) == ROWS
    assert list(read_rows(dataset.select([3, 1]))) == [ROWS[3], ROWS[1]]
    with pytest.raises(MmauditError, match="splits train, test"):
        list(read_rows(DatasetDict(train=dataset, test=dataset)))


@pytest.mark.parametrize("text", ["", "\n", "[]", "\ufeff[ ]\n"])
def test_empty_files_have_no_rows(tmp_path, text):
    assert list(read_rows(saved(tmp_path, text))) == []


@pytest.mark.parametrize("form", ["[%s, %s]", "%s\n%s"])
def test_what_python_writes_beyond_the_standard_is_read(tmp_path, form):
    text = form % ('{"a": NaN, "b": "NaN é"}', json.dumps({"b": "cut \ud83d"}))
    assert list(read_rows(saved(tmp_path, text))) == [{"a": None, "b": "NaN é"}, {"b": "cut ?"}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LINES + "{'id': 1}\n" + LINES, "line 10, row 9 .*not valid JSON"),
        (LINES + '{"id": 1\n' + LINES, "line 10, row 9 .*not valid JSON"),
        ('{\n"a": 1,\n"b": x\n}', "line 3, row 0 .*not valid JSON"),
        (LINES + '{"id": "ab', "line 10, row 9 .*cut short"),
        ("[" + '{"a": 1},\n' * 50 + '{"a": x},\n' * 50, "line 51, row 50 .*not valid JSON"),
        ('[{"a": 1},\n{"a": 2}', "line 2.*cut short"),
        ('[{"a": 1},\n"b", {"a": 2}]', "line 2, row 1 .*not an object"),
        (LINES.encode("utf-16"), "not UTF-8"),
        (b'{"a": 1}\n{"a": "caf\xe9"}', "line 2, row 1 .*UTF-8"),
        ('{"a":' * 50_000, "row 0 .*nested"),
        ("id,text\n1,a", "not JSON or Parquet"),
        (b"PAR1 and no more", "cannot be read as Parquet"),
        (gzip.compress(LINES.encode())[:-20], "damaged gzip"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "bytes",
)
def test_errors_name_the_place_and_the_cause(tmp_path, content, message):
    with pytest.raises(MmauditError, match=f"rows.json.*{message}"):
        list(read_rows(saved(tmp_path, content)))


def test_a_document_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(json_rows, "MAX_DOCUMENT_BYTES", 500)
    assert list(read_rows(saved(tmp_path, LINES))) == ROWS
    with pytest.raises(MmauditError, match="Save it as JSON Lines"):
        list(read_rows(saved(tmp_path, SHAPES["wrapped"])))


def test_typed_decoding_names_the_row():
    class Identified(msgspec.Struct):
        id: int

    rows = [{"id": 1, "other": "x"}, {"id": None, "other": "y"}]
    for source in (rows, pl.DataFrame(rows)):
        with pytest.raises(MmauditError, match=r"row 1 .*Expected `int`"):
            next(read_batches(source)).decode(Identified)
