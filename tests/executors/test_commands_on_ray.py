from contextlib import suppress

import numpy as np
import psutil

from mmaudit import embed, estimates
from tests.tiny_models import write_pictures


def kill_the_workers():
    """All of them, so that one with work in hand is among them."""
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if "ray::_Worker" in " ".join(process.cmdline()):
                process.kill()


def test_ray_embeds_as_local_does_though_a_worker_is_killed_midway(
    ray_cluster, tiny_clip, tmp_path, monkeypatch, capsys
):
    photos = write_pictures(tmp_path / "photos", range(300))
    (photos / "7-broken.png").write_bytes(b"no image")
    local = embed(photos, model=tiny_clip, store=tmp_path / "local")

    batches, worked = iter(range(1000)), estimates.Meter.worked

    def sabotage(meter, *done):
        worked(meter, *done)
        if next(batches) == 20:
            kill_the_workers()

    monkeypatch.setattr(estimates.Meter, "worked", sabotage)
    on_ray = embed(
        photos, model=tiny_clip, store=tmp_path / "ray", executor="ray", ray_address=ray_cluster
    )
    assert "A Ray worker was lost" in capsys.readouterr().err
    assert on_ray.images["id"].equals(local.images["id"]) and on_ray.skipped.equals(local.skipped)
    assert np.array_equal(on_ray.vectors(), local.vectors())
