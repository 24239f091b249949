import os
import signal
import socket
import sys
import time
from functools import cached_property, partial
from itertools import count, islice

import psutil
import pytest

from mmaudit import MmauditError
from mmaudit.executors import run_tasks, use_executor
from tests.ray_cluster import two_nodes


class Loaded:
    """Stands for a model: says who ran the item, and which load it used."""

    @cached_property
    def load(self):
        return os.urandom(8)

    def __call__(self, item):
        import ray

        time.sleep(0.02)
        node = ray.get_runtime_context().get_node_id()
        return item, node, self.load, os.environ.get("CUDA_VISIBLE_DEVICES")


def on_both_nodes(task, **settings):
    """Results until a second node has given one."""
    results, deadline = [], time.monotonic() + 120
    for result in run_tasks(task, count(), **settings):
        results.append(result)
        if len({node for _, node, _, _ in results}) == 2 or time.monotonic() > deadline:
            break
    return results


def refuse_three(item):
    if item == 3:
        raise MmauditError("Row 3 is bad.")
    return item


def die_once(marker, item):
    if item == 5 and not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return item * item


def test_local_tasks_keep_their_order_and_read_little_ahead():
    items = count()
    assert list(islice(run_tasks(lambda n: -n, items, threads=2), 5)) == [0, -1, -2, -3, -4]
    assert next(items) < 12


def test_ray_loads_once_on_each_node_and_survives_a_killed_worker(ray_cluster, tmp_path):
    with use_executor("ray", ray_cluster):
        items, nodes, loads, _ = zip(*on_both_nodes(Loaded()), strict=True)
        assert list(items) == list(range(len(items)))
        assert len(set(nodes)) == len(set(loads)) == 2

        squares = list(run_tasks(partial(die_once, tmp_path / "died"), range(20)))
        assert squares == [n * n for n in range(20)]
        assert (tmp_path / "died").exists()
        assert list(run_tasks(abs, [])) == []

        results = run_tasks(refuse_three, range(9))
        assert list(islice(results, 3)) == [0, 1, 2]
        with pytest.raises(MmauditError, match=r"^Row 3 is bad\.$"):
            next(results)
        with pytest.raises(MmauditError, match="Ray has no GPU"):
            next(run_tasks(abs, [1], device="cuda"))
        with pytest.raises(MmauditError, match="4 Ray workers died on the same piece of work"):
            list(run_tasks(os._exit, [1]))


def test_each_gpu_gets_a_worker_and_a_lost_node_loses_no_item():
    with two_nodes(num_gpus=1) as cluster, use_executor("ray", cluster.address):
        results = on_both_nodes(Loaded(), device="auto", threads=3)
        assert {card for *_, card in results} == {"0"}
        assert len({load for _, _, load, _ in results}) == 2

        results = run_tasks(Loaded(), range(60), device="auto")
        before = list(islice(results, 10))
        cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)
        assert [item for item, *_ in before + list(results)] == list(range(60))


def test_a_ray_of_our_own_keeps_to_loopback_and_leaves_nothing_running(monkeypatch):
    monkeypatch.delenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER")
    monkeypatch.delenv("http_proxy", raising=False)
    earlier = set(psutil.Process().children(recursive=True))
    with use_executor("ray"):
        assert list(run_tasks(os.getenv, ["http_proxy"])) == [None]
        assert "http_proxy" not in os.environ
        started = set(psutil.Process().children(recursive=True)) - earlier
        (head,) = (p for p in started if any(a.endswith("dashboard.py") for a in p.cmdline()))
        assert head.environ()["http_proxy"].startswith("http://127.0.0.1:")
        sockets = [s for process in started for s in process.net_connections()]
        listening = {s.laddr.ip.removeprefix("::ffff:") for s in sockets if s.status == "LISTEN"}
        assert listening == {"127.0.0.1"}
    assert not [p for p in psutil.wait_procs(started, 20)[1] if p.status() != "zombie"]


def test_a_wrong_address_or_a_missing_extra_is_refused_at_once(monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        for executor, given, message in [
            ("ray", address, "No Ray cluster answers"),
            ("ray", f"http://{address}", "is not HOST:PORT"),
            ("local", address, "Add --executor ray"),
        ]:
            with pytest.raises(MmauditError, match=message), use_executor(executor, given):
                pass
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(MmauditError, match="needs the ray extra"), use_executor("ray"):
        pass
