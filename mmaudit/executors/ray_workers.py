"""Handing items to long-lived Ray actors, so that each loads a model once and keeps its card."""

import os
import threading
import time
import uuid
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from importlib.metadata import version
from itertools import islice
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from mmaudit.errors import MmauditError
from mmaudit.executors.ray_connection import Variables
from mmaudit.progress import note

_MOST_DEATHS = 3
_MOST_THREADS = 16
_SECONDS_BETWEEN_SURVEYS = 2
_SECONDS_UNTIL_WAITING_IS_NOTED = 60


class _Worker:
    def __init__(self, variables: Variables) -> None:
        for name, value in variables.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})
        self._tasks: dict[str, tuple[Callable[[Any], Any], threading.Semaphore]] = {}
        self._lock = threading.Lock()

    def version(self) -> str:
        return version("mmaudit")

    def run(self, key: str, boxed_task: list[Any], item: Any, threads: int) -> tuple[Any, Any]:
        """(result, None), or (None, an error that the user can act on)."""
        try:
            with self._lock:
                if key not in self._tasks:
                    self._tasks[key] = ray.get(boxed_task[0]), threading.Semaphore(threads)
                task, lanes = self._tasks[key]
            with lanes:
                return task(item), None
        except (MmauditError, OSError) as error:
            return None, error

    def forget(self, key: str) -> None:
        self._tasks.pop(key, None)


class _Pool:
    """One worker for each unit of a resource, as nodes come and go."""

    def __init__(self, resource: str, variables: Variables) -> None:
        self.ready: list[Any] = []
        self._resource = resource
        self._variables = variables
        self._starting: dict[Any, Any] = {}
        self._failed_starts = 0
        self._surveyed = -float("inf")

    def tend(self, seconds: float = 0) -> None:
        """Start the workers that are lacking, and wait up to `seconds` for one to be ready."""
        if time.monotonic() - self._surveyed > _SECONDS_BETWEEN_SURVEYS:
            self._surveyed = time.monotonic()
            wanted = _available(self._resource) or 1
            for _ in range(wanted - len(self.ready) - len(self._starting)):
                worker = self._start()
                self._starting[worker.version.remote()] = worker
        while self._starting and (done := ray.wait(list(self._starting), timeout=seconds)[0]):
            self._admit(self._starting.pop(done[0]), done[0])
            seconds = 0

    def drop(self, worker: Any) -> None:
        if worker in self.ready:
            self.ready.remove(worker)
            ray.kill(worker)
            self._surveyed = -float("inf")

    def close(self) -> None:
        for worker in [*self.ready, *self._starting.values()]:
            ray.kill(worker)

    def _start(self) -> Any:
        on_gpu = {"num_gpus": 1, "num_cpus": 0, "max_concurrency": _MOST_THREADS}
        settings = on_gpu if self._resource == "GPU" else {"num_cpus": 1}
        actor: Any = ray.remote(**settings)(_Worker)
        return actor.remote(self._variables)

    def _admit(self, worker: Any, greeting: Any) -> None:
        try:
            theirs = ray.get(greeting)
        except RayError as error:
            self._failed_starts += 1
            if self._failed_starts >= _MOST_DEATHS * (1 + len(self._starting) + len(self.ready)):
                raise MmauditError(
                    f"Ray's workers cannot start: {_last_line(error)}\n"
                    "Install mmaudit on every node, in the Python that runs Ray."
                ) from None
            return
        if theirs != version("mmaudit"):
            raise MmauditError(
                f"A Ray node has mmaudit {theirs}, and this one {version('mmaudit')}. "
                "Install the same version on every node."
            )
        self.ready.append(worker)


@dataclass
class _Job:
    item: Any
    deaths: int = 0
    outcome: tuple[Any, Any] | None = None


class Cluster:
    def __init__(self, variables: Variables) -> None:
        self._pools = {resource: _Pool(resource, variables) for resource in ("CPU", "GPU")}
        self._is_open = True

    def close(self) -> None:
        self._is_open = False
        for pool in self._pools.values():
            pool.close()

    def core_count(self) -> int:
        return _available("CPU") or 1

    def run(
        self, task: Callable[[Any], Any], items: Iterable[Any], device: str, threads: int
    ) -> Generator[Any]:
        on_gpu = _wants_gpu(device)
        pool = self._pools["GPU" if on_gpu else "CPU"]
        dispatch = _Dispatch(pool, task, threads if on_gpu else 1)
        items, jobs = iter(items), deque[_Job]()
        try:
            while True:
                # Wider than the workers' queues, so that one slow item does not idle the rest.
                room = max(0, 3 * dispatch.capacity() - len(jobs))
                for item in islice(items, min(room, dispatch.vacancies())):
                    jobs.append(dispatch.add(item))
                if jobs and (outcome := jobs[0].outcome):
                    jobs.popleft()
                    if outcome[1]:
                        raise outcome[1]
                    yield outcome[0]
                elif jobs:
                    dispatch.collect()
                else:
                    return
        finally:
            for worker in pool.ready if self._is_open else ():
                worker.forget.remote(dispatch.key)


class _Dispatch:
    """One task's items, each sent to the worker with the shortest queue."""

    def __init__(self, pool: _Pool, task: Callable[[Any], Any], threads: int) -> None:
        self.key = uuid.uuid4().hex
        self._pool = pool
        self._boxed_task = [ray.put(task)]  # Ray would unpack a bare reference on every call
        self._threads = threads
        self._unsent: deque[_Job] = deque()
        self._running: dict[Any, tuple[_Job, Any]] = {}
        self._queued: Counter[Any] = Counter()
        self._last_busy = time.monotonic()

    def capacity(self) -> int:
        return max(1, len(self._pool.ready)) * (self._threads + 1)

    def vacancies(self) -> int:
        return max(0, self.capacity() - len(self._running) - len(self._unsent))

    def add(self, item: Any) -> _Job:
        self._unsent.append(job := _Job(item))
        self._send()
        return job

    def collect(self) -> None:
        """Wait a moment for an outcome, and send again what a dead worker had."""
        self._pool.tend(0 if self._pool.ready else 1)
        self._send()
        if not self._running:
            if time.monotonic() - self._last_busy > _SECONDS_UNTIL_WAITING_IS_NOTED:
                self._last_busy = time.monotonic()
                note("Waiting for a free core or GPU in the Ray cluster; see `ray status`.")
            return
        self._last_busy = time.monotonic()
        for reference in ray.wait(list(self._running), timeout=0.2)[0]:
            job, worker = self._running.pop(reference)
            self._queued[worker] -= 1
            try:
                job.outcome, job.item = ray.get(reference), None
            except RayTaskError:
                raise
            except RayError as error:
                self._retry(job, worker, error)

    def _send(self) -> None:
        while self._unsent and self._pool.ready:
            worker = min(self._pool.ready, key=self._queued.__getitem__)
            if self._queued[worker] > self._threads:
                return
            job = self._unsent.popleft()
            reference = worker.run.remote(self.key, self._boxed_task, job.item, self._threads)
            self._running[reference] = job, worker
            self._queued[worker] += 1

    def _retry(self, job: _Job, worker: Any, error: RayError) -> None:
        if worker in self._pool.ready:
            note("A Ray worker was lost. Its work is being done again.")
            job.deaths += 1
        self._pool.drop(worker)
        if job.deaths > _MOST_DEATHS:
            raise MmauditError(
                f"{job.deaths} Ray workers died on the same piece of work: {_last_line(error)}\n"
                "If memory ran out, start Ray with fewer --num-cpus. Then run again."
            )
        self._unsent.appendleft(job)


def _available(resource: str) -> int:
    return int(ray.cluster_resources().get(resource, 0))


def _wants_gpu(device: str) -> bool:
    has_gpu = _available("GPU") > 0
    if device.startswith("cuda:"):
        raise MmauditError(
            f"--device {device} names one card, but Ray gives each worker its own. Pass auto, "
            "and choose cards with CUDA_VISIBLE_DEVICES."
        )
    if device == "cuda" and not has_gpu:
        raise MmauditError("--device cuda is not available: Ray has no GPU. Pass auto or cpu.")
    return has_gpu and device != "cpu"


def _last_line(error: Exception) -> str:
    return str(error).strip().splitlines()[-1]
