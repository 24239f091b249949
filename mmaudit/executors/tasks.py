"""The executor that a command chose, and the one way to hand it work."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from importlib.util import find_spec
from typing import TYPE_CHECKING, TypeVar

from mmaudit.errors import MmauditError
from mmaudit.executors.helpers import Helper, shared_with
from mmaudit.hardware import check_device
from mmaudit.parallel import in_threads, usable_cores

if TYPE_CHECKING:
    from mmaudit.executors.ray_workers import Cluster

T = TypeVar("T")
R = TypeVar("R")

_cluster: ContextVar["Cluster | None"] = ContextVar("cluster", default=None)


@contextmanager
def use_executor(
    executor: str, ray_address: str | None = None, device: str = "auto"
) -> Iterator[None]:
    """Within this block, `run_tasks` calls from this thread go to `executor`."""
    if ray_address and executor != "ray":
        raise MmauditError("--ray-address has no effect without Ray. Add --executor ray.")
    if executor != "ray" or device != "cuda":  # the cards may be on Ray's other nodes
        check_device(device)
    with ExitStack() as stack:
        cluster = None
        if executor == "ray":
            if not find_spec("ray"):
                raise MmauditError(
                    '--executor ray needs the ray extra. In the clone: pip install ".[ray]"'
                )
            from mmaudit.executors.ray_connection import connected
            from mmaudit.executors.ray_workers import Cluster

            cluster = Cluster(stack.enter_context(connected(ray_address)))
            stack.callback(cluster.close)
        stack.callback(_cluster.reset, _cluster.set(cluster))
        yield


def run_tasks(
    task: Callable[[T], R],
    items: Iterable[T],
    *,
    device: str = "cpu",
    threads: int | None = None,
    helpers: Sequence[Helper] = (),
) -> Generator[R]:
    """Yield `task(item)` for each item, in order, reading only a few items ahead.

    Locally, `threads` threads share `task`; by default, one for each core. Ray sends `task` once
    to each worker: one for each GPU if `device` allows it (with `threads` threads, by default
    one), else one for each core. An item whose worker dies is run again.
    With `threads=0`, local items run in the caller's thread, so that Ctrl-C stops a long one.

    With `helpers`, from `start_helpers`, they and one thread of this process share the items.
    """
    if cluster := _cluster.get():
        return cluster.run(task, items, device, threads or 1)
    if helpers:
        return in_threads(shared_with(helpers, task), items, len(helpers) + 1)
    if threads == 0:
        return (task(item) for item in items)
    return in_threads(task, items, threads)


def core_count() -> int:
    """The cores that `run_tasks` may use."""
    cluster = _cluster.get()
    return cluster.core_count() if cluster else usable_cores()
