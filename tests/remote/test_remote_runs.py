"""Runs in a bucket, written on one machine and read on another."""

import json
import shutil

import polars as pl
import pytest

import mmaudit
from mmaudit import MmauditError
from mmaudit.runs import read_manifest
from mmaudit.runs.dataset import content_id, open_dataset
from mmaudit.runs.decisions import Decision, read_decisions, save_decisions


def reject(run, sentence, image="2.bmp", category="dog"):
    about = {"image": image, "sentence": sentence, "category": category}
    save_decisions(run, [Decision.now("flag", "reject", about)])


def test_a_remote_run_has_the_local_runs_files_and_is_read_by_its_url(
    bucket, cli, inputs, tmp_path, hub
):
    build = ["build-pope", "--annotations", inputs.annotations, "--images", inputs.images]
    local, url = tmp_path / "local", bucket / "a b/[pope]"
    cli(*build, "--size", 8, "-o", local)
    assert cli.json(*build, "--size", 8, "-o", url)["run"] == url
    there = bucket.snapshot("a b/[pope]")
    assert there.keys() == {path.name for path in local.iterdir()}
    assert there["random.jsonl"] == (local / "random.jsonl").read_bytes()

    bucket.move_to_another_machine()
    assert content_id(open_dataset(url)) == content_id(open_dataset(local))
    assert cli.json("diff", local, url)["same_content"]
    answers = tmp_path / "answers.jsonl"
    asked = pl.read_ndjson([local / f"{s}.jsonl" for s in ("random", "popular", "adversarial")])
    asked.select("question_id", response="label").write_ndjson(answers)
    assert cli.json("score", "pope", url, answers) == cli.json("score", "pope", local, answers)
    cli("export", url, "--to", "vlmevalkit", "-o", bucket / "task")
    assert json.loads(bucket.snapshot("task")["manifest.json"])["inputs"][0]["location"] == url
    cli("publish", url, "ada/pope")

    bucket.move_to_another_machine()
    assert f"-o {url} is published as ada/pope" in cli.error(*build, "--size", 8, "-o", url)


def test_verify_sees_the_server_and_not_the_mirror(bucket, cli, inputs):
    copy = inputs.clean(bucket / "run")
    (copy / "cleaned.jsonl").write_text("edited here")
    assert cli.json("verify", bucket / "run")["intact"]
    before = bucket.snapshot("run")
    bucket.files.pipe_file(bucket / "run/report.html", before["report.html"].swapcase())
    bucket.files.rm_file(bucket / "run/flags.parquet")
    bucket.files.pipe_file(bucket / "run/notes.txt", b"mine")
    found = cli.json("verify", bucket / "run", status=1)
    faults = [found[fault] for fault in ("changed", "missing", "extra")]
    assert faults == [["report.html"], ["flags.parquet"], ["notes.txt"]]
    assert f"{bucket / 'other'} is not a run" in cli.error("verify", bucket / "other")


def test_only_an_earlier_runs_own_files_are_replaced(bucket, inputs):
    bucket.files.pipe_file(bucket / "run-2/thesis.tex", b"mine")
    inputs.clean(bucket / "run")
    before = bucket.snapshot("run")
    for output, fault in {
        bucket / "run-2": "holds thesis.tex",
        bucket / "run-2/thesis.tex": "is a file",
        bucket / "": "which no earlier run wrote",
        bucket / "run/../other": "cannot be written to",
    }.items():
        with pytest.raises(MmauditError, match=fault):
            inputs.clean(output)
    with pytest.raises(MmauditError, match="holds the input"):
        mmaudit.diff(bucket / "run", bucket / "run", output=bucket / "run")
    assert bucket.snapshot("run") == before
    assert bucket.snapshot("run-2") == {"thesis.tex": b"mine"}

    bucket.move_to_another_machine()
    mmaudit.build_pope(annotations=inputs.annotations, size=8, output=bucket / "run")
    after = bucket.snapshot("run")
    assert after.keys() == {"manifest.json", *json.loads(after["manifest.json"])["outputs"]}


def test_two_reviewers_lose_no_decision_and_a_rebuild_honours_them(
    bucket, inputs, monkeypatch, tmp_path
):
    first = inputs.clean(bucket / "run")
    reject(first, "Not in the data.")
    bucket.move_to_another_machine()
    with monkeypatch.context() as other_process:
        other_process.setattr("os.getpid", lambda: 1)
        reject(open_dataset(bucket / "run").run, "A dog sits beside it.")
    bucket.move_to_another_machine(MMAUDIT_MIRROR=first.parent.parent)
    reject(first, "Nor is this.")

    bucket.move_to_another_machine()
    rebuilt = inputs.clean(bucket / "run")
    assert len(read_decisions("flag", rebuilt).latest) == 3
    assert b"A dog sits" in bucket.snapshot("run")["cleaned.jsonl"]
    bucket.files.get(bucket / "run", str(tmp_path / "downloaded"), recursive=True)
    assert len(read_decisions("flag", tmp_path / "downloaded").latest) == 3
    assert not mmaudit.verify(tmp_path / "downloaded").failed


def test_a_pipeline_releases_to_a_bucket_and_reads_from_one(bucket, cli, inputs, monkeypatch):
    monkeypatch.chdir(inputs.folder)
    url = bucket / "chat"
    built = cli.json("run", inputs.pipeline(), "-o", url)
    assert "release: reused" in cli("run", inputs.pipeline(), "-o", url).stderr
    bucket.move_to_another_machine()
    verified = mmaudit.verify(url, content_id=built["content_id"])
    assert (verified.failed, verified.checked_images) == (False, 7)

    reject(open_dataset(url).run, "A dog sits beside it.")
    bucket.move_to_another_machine()
    shutil.rmtree("chat-steps")
    cli("run", inputs.pipeline(), "-o", url)
    assert b"A dog sits" in bucket.snapshot("chat")["cleaned.jsonl"]

    text = inputs.pipeline().read_text().replace("chat.jsonl", f"{url}/cleaned.jsonl")
    release = inputs.release("again", text.replace("name: chat", "name: again"))
    assert f"{url}/cleaned.jsonl" in [given.location for given in read_manifest(release).inputs]
    assert "is remote" in cli.error("run", inputs.pipeline(), "--steps", bucket / "steps")


@pytest.mark.parametrize("protocol", ["local", "file"])
def test_any_other_filesystem_holds_a_run_too(protocol, inputs, tmp_path):
    for _ in range(2):
        inputs.clean(f"{protocol}://{tmp_path}/run")
    assert not mmaudit.verify(f"{protocol}://{tmp_path}/run").failed
    assert not mmaudit.verify(tmp_path / "run").failed
