import tempfile

from mmaudit.publishing.scratch import scratch_folder


def test_a_killed_upload_is_cleared_and_a_running_one_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (killed := tmp_path / "mmaudit-publishing-1" / "files").mkdir(parents=True)
    with scratch_folder() as running, scratch_folder():
        assert running.exists() and not killed.parent.exists()
    assert not list(tmp_path.iterdir())
