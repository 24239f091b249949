import shutil
import threading
from pathlib import Path

import polars as pl
import pytest

from mmaudit import MmauditError
from mmaudit.runs import decisions as module
from mmaudit.runs import read_manifest
from mmaudit.runs.decisions import DECISIONS, Decision, read_decisions, save_decisions
from mmaudit.runs.destination import staged

# As the first release wrote it. Every later one must read it.
VERSION_1 = """\
{"format":"mmaudit-review","format_version":1}
{"kind":"pair","verdict":"accept","about":{"sha256_a":"bb","sha256_b":"aa"},\
"time":"2027-01-02T10:00:00Z","question":{"text":"Q?","options":["x","y"],"pattern":"state"}}
{"kind":"flag","verdict":"reject","about":{"image":"1.jpg","sentence":"A dog.","category":"dog"},\
"time":"2027-01-02T10:00:01Z"}
"""


def flag(n, verdict="reject"):
    return Decision.now("flag", verdict, {"image": f"{n}", "sentence": "S", "category": "dog"})


def saved(*runs):
    return {key[0]: d.verdict for key, d in read_decisions("flag", *runs).latest.items()}


def write(run, data):
    (run / DECISIONS).parent.mkdir(exist_ok=True)
    (run / DECISIONS).write_bytes(data.encode())


@pytest.mark.parametrize(
    "text",
    [
        VERSION_1,
        "\ufeff" + VERSION_1.replace("\n", "\r\n\r\n"),
        VERSION_1.rstrip(),
        VERSION_1 * 2,
        VERSION_1 + '{"kind":"flag","verdict":"acc',
    ],
    ids=["clean", "edited on Windows", "no last newline", "joined", "cut short"],
)
def test_a_stored_log_opens_and_grows(tmp_path, text):
    write(tmp_path, text)
    pairs = read_decisions("pair", tmp_path)
    turned = {"sha256_a": "aa", "sha256_b": "bb"}
    assert pairs.about(turned).question_for("aa").options == ("y", "x")
    findings = pl.DataFrame([turned, turned | {"sha256_b": "cc"}])
    assert pairs.verdicts(findings).to_list() == ["accept", None]
    assert saved(tmp_path) == {"1.jpg": "reject"}
    save_decisions(tmp_path, [flag(2)])
    assert saved(tmp_path) == {"1.jpg": "reject", "2": "reject"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version":1', '"format_version":2', "Upgrade mmaudit"),
        ('"reject"', '"no"', "line 3: this is not a decision"),
        ('"category"', '"class"', "line 3.*image, sentence, category"),
        ('"state"}}', "", "line 2"),
    ],
)
def test_a_log_that_cannot_be_trusted_is_refused(tmp_path, old, new, message):
    write(tmp_path, VERSION_1.replace(old, new))
    with pytest.raises(MmauditError, match=message):
        read_decisions("flag", tmp_path)


def test_the_hash_covers_what_stands_and_not_how_it_came_about(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    for run in (first, second):
        run.mkdir()
    assert read_decisions("flag", first).sha256 is None
    save_decisions(first, [flag(1), flag(2, "accept")])
    save_decisions(second, [flag(2), flag(3), flag(1), flag(2, "accept"), flag(3, None)])
    assert read_decisions("flag", first).sha256 == read_decisions("flag", second).sha256
    save_decisions(first, [flag(1, "accept")])
    assert read_decisions("flag", first).sha256 != read_decisions("flag", second).sha256
    assert saved(first, second) == saved(second, first) == {"1": "accept", "2": "accept", "3": None}


def rerun(run):
    with staged(run, []) as folder:
        shutil.copy(run / "manifest.json", folder)


def test_a_decision_written_into_the_folder_that_a_rerun_discards_is_kept(
    inputs, tmp_path, monkeypatch
):
    run = inputs.clean(tmp_path / "run")
    append, reruns = module._append, [run]

    def append_after_a_rerun(log, decisions):
        if reruns:
            rerun(reruns.pop())
        append(log, decisions)

    monkeypatch.setattr(module, "_append", append_after_a_rerun)
    save_decisions(run, [flag(1)])
    assert saved(run) == {"1": "reject"}


def test_a_decision_waits_while_the_folder_is_away(inputs, tmp_path, monkeypatch):
    run = inputs.clean(tmp_path / "run")
    saver = threading.Thread(target=save_decisions, args=[run, [flag(1)]])
    rename = Path.rename

    def save_in_between(path, target):
        if target == run:
            saver.start()
            saver.join(0.1)
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", save_in_between)
    rerun(run)
    saver.join()
    assert saved(run) == {"1": "reject"}

    monkeypatch.setattr(module, "_SECONDS_FOR_A_SWAP", 0.02)
    with pytest.raises(MmauditError, match="is gone, so nothing was saved"):
        save_decisions(tmp_path / "deleted", [flag(1)])


def test_a_new_version_inherits_the_decisions_that_it_was_built_with(inputs, tmp_path):
    first = inputs.clean(tmp_path / "v1")
    kite = pl.read_parquet(first / "flags.parquet").row(0, named=True)
    save_decisions(first, [Decision.now("flag", "reject", kite)])
    second = inputs.clean(tmp_path / "v2", review=first)
    shutil.rmtree(first)
    third = inputs.clean(tmp_path / "v3", review=second)
    manifest = read_manifest(third)
    assert (manifest.summary["flags"], manifest.counts.dropped) == (1, 0)
    assert read_decisions("flag", third).sha256 in [
        record.sha256 for record in manifest.inputs if record.role == "review"
    ]
    with pytest.raises(MmauditError, match="is not a run"):
        inputs.clean(tmp_path / "v4", review=tmp_path / "mistyped")
