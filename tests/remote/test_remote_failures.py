import itertools
import json
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import fsspec
import pytest

import mmaudit
from mmaudit import MmauditError
from mmaudit.remote import RemoteFolder, claims, mirror_of
from mmaudit.remote.runs import local_copy, uploading
from mmaudit.runs import read_manifest
from mmaudit.runs.decisions import read_decisions
from mmaudit.runs.integrity import file_faults
from mmaudit.sources.corpus import Corpus, CorpusOptions
from tests.remote.test_remote_runs import reject
from tests.s3_server import KEY, SECRET, S3Server
from tests.tiny_runs import write_run


class Killed(BaseException):
    pass


@pytest.fixture
def quick_claims(monkeypatch):
    monkeypatch.setattr(claims, "_SECONDS_BETWEEN_BEATS", 0.02)
    monkeypatch.setattr(claims, "_SECONDS_UNTIL_DEAD", 0.02)


def whole_run(url):
    """The text of its files, which must be intact."""
    run = local_copy(url)
    manifest = read_manifest(run)
    assert not list(file_faults(run, manifest))
    return manifest.options["text"]


@pytest.mark.parametrize("where", ["memory", "bucket"])
def test_a_writer_cut_off_at_any_change_leaves_a_whole_run(
    where, request, monkeypatch, tmp_path, quick_claims
):
    root = (
        request.getfixturevalue("bucket") / "runs"
        if where == "bucket"
        else f"memory://{uuid.uuid4()}"
    )
    filesystem = fsspec.filesystem(root.partition(":")[0], use_listings_cache=False)
    seen = []
    for last in itertools.count(*((6, 10) if where == "bucket" else (0, 1))):
        url = f"{root}/{last}"
        reject(write_run("old", output=url).run, "Kept.")
        changes = itertools.count()

        def mortal(change, last=last, changes=changes):
            def attempt(*arguments):
                if threading.current_thread().daemon or next(changes) < last:
                    return change(*arguments)
                raise Killed

            return attempt

        with monkeypatch.context() as patch, suppress(Killed):
            for name in ("write", "upload", "copy", "remove"):
                patch.setattr(RemoteFolder, name, mortal(getattr(RemoteFolder, name)))
            write_run("new", output=url)
            break
        monkeypatch.setenv("MMAUDIT_MIRROR", str(tmp_path / f"machine-{last}"))
        seen.append(whole_run(url))
        if filesystem.exists(f"{url}/manifest.json"):  # what another program would go by
            text = json.loads(filesystem.cat_file(f"{url}/manifest.json"))["options"]["text"]
            assert filesystem.cat_file(f"{url}/same.txt") == text.encode()
            assert filesystem.exists(f"{url}/{text}/own.txt")

        run = write_run("third", output=url).run
        assert whole_run(url) == "third" and len(read_decisions("flag", run).latest) == 1
        assert len(filesystem.find(url)) == len(read_manifest(run).outputs) + 2
    assert seen == sorted(seen, reverse=True) and set(seen) == {"old", "new"}


def test_a_swap_of_format_1_is_read_and_finished(tmp_path):
    old, new = (write_run(text, output=tmp_path / text).run for text in ("old", "new"))
    (old / ".mmaudit-partial/runs").mkdir(parents=True)
    new.rename(old / ".mmaudit-partial/runs/7")
    swap = {"format_version": 1, "upload": "7", "replaced": ["old/own.txt", "../kept.txt"]}
    (old / ".mmaudit-partial/swap.json").write_text(json.dumps(swap))
    (tmp_path / "kept.txt").touch()
    assert whole_run(f"local://{old}") == "new"
    with uploading(RemoteFolder(mirror_of(f"local://{old}", ""))):
        pass
    assert whole_run(old) == "new" and (tmp_path / "kept.txt").exists()


def test_a_second_machine_cannot_write_the_same_run(bucket, monkeypatch):
    monkeypatch.setattr(claims, "_SECONDS_BETWEEN_BEATS", 0.05)
    with uploading(RemoteFolder(mirror_of(bucket / "run", ""))):
        bucket.move_to_another_machine()
        with pytest.raises(
            MmauditError, match=f"Another mmaudit command is writing {bucket / 'run'}"
        ):
            write_run("second", output=bucket / "run")
    assert bucket.snapshot("run") == {}


def test_of_writers_that_begin_together_one_holds_the_run_at_a_time(bucket, monkeypatch):
    monkeypatch.setattr(claims, "_SECONDS_BETWEEN_BEATS", 0.2)
    remotes, holders = [], []
    for _ in range(3):
        bucket.move_to_another_machine()
        remotes.append(RemoteFolder(mirror_of(bucket / "run", "")))

    def hold(remote):
        with suppress(MmauditError), claims.Claim(remote).held():
            holders.append(remote)
            threading.Event().wait(0.3)
            at_once = len(holders)
            holders.remove(remote)
            return at_once

    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(hold, remotes)) - {None} == {1}


def test_a_writer_that_was_taken_for_dead_changes_nothing(bucket, monkeypatch):
    monkeypatch.setattr(claims, "_SECONDS_BETWEEN_BEATS", 3600)
    with uploading(RemoteFolder(mirror_of(bucket / "run", ""))) as asleep:
        bucket.move_to_another_machine()
        monkeypatch.setattr(claims, "_SECONDS_UNTIL_DEAD", 0)
        write_run("second", output=bucket / "run")
        with pytest.raises(MmauditError, match=r"took .* over"):
            asleep.swap(["same.txt"])
    assert whole_run(bucket / "run") == "second"


@pytest.mark.parametrize(
    ("variables", "remedy"),
    [
        ({"AWS_SECRET_ACCESS_KEY": SECRET + "-typo"}, "Check AWS_ACCESS_KEY_ID"),
        ({"AWS_ACCESS_KEY_ID": KEY + "-typo"}, "Check AWS_ACCESS_KEY_ID"),
        ({"AWS_SECRET_ACCESS_KEY": ""}, "no keys were found"),
        ({}, "has no such bucket"),
    ],
)
def test_what_keeps_a_bucket_closed_is_named(bucket, cli, inputs, tiny_clip, variables, remedy):
    url = bucket / "x" if variables else "s3://no-such-bucket/x"
    bucket.move_to_another_machine(**variables)
    embed = ["embed", "--model", tiny_clip]
    for arguments in (
        [*embed, inputs.images, "--store", url],
        [*embed, inputs.images, "-o", url],
        [*embed, url],
        ["verify", url],
    ):
        message = cli.error(*arguments)
        assert remedy in message and url in message
        assert KEY not in message and SECRET not in message
    assert not bucket.files.exists("no-such-bucket")


def test_a_server_that_goes_away_ends_the_command_and_skips_no_image(bucket, inputs, tmp_path):
    server = S3Server(tmp_path)
    (tmp_path / "data" / "photos").mkdir(parents=True)
    server.start()
    try:
        bucket.move_to_another_machine(AWS_ENDPOINT_URL=server.url)
        RemoteFolder(mirror_of("s3://photos", "")).upload(inputs.images / "0.bmp", "0.bmp")
        corpus = Corpus(["s3://photos"], CorpusOptions())
    finally:
        server.stop()
    with pytest.raises(MmauditError, match=f"{server.url} cannot be reached"):
        list(corpus.scan())
    with pytest.raises(MmauditError, match=f"{server.url} cannot be reached"):
        write_run("", output="s3://photos/run")


def test_a_missing_extra_is_named(bucket, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delitem(sys.modules, "mmaudit.remote.s3", raising=False)
        patch.setitem(sys.modules, "s3fs", None)
        with pytest.raises(MmauditError, match=r'pip install "\.\[s3\]"'):
            mmaudit.verify(bucket / "run")
