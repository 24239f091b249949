"""Decoding images beside the model, so that it never waits for them."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from itertools import chain, islice

from mmaudit.models.preprocessing import Pixels, Preprocessing, prepare
from mmaudit.parallel import map_ahead, usable_cores

_MOST_PROCESSES = 32
_IMAGES_PER_TASK, _BYTES_PER_TASK = 16, 8 << 20
_TASKS_WORTH_PROCESSES = 24


def decode_ahead(
    images: Iterable[tuple[str, bytes]], preprocessing: Preprocessing, *, for_gpu: bool
) -> Iterator[tuple[str, Pixels | str]]:
    """Each image's key, with its pixels or the reason why it has none, in order."""
    tasks = _tasks(images)
    first = list(islice(tasks, _TASKS_WORTH_PROCESSES if for_gpu else 0))
    # A processor spends nearly all its time on the model. A card needs every core to feed it.
    workers = min(usable_cores(), _MOST_PROCESSES) if for_gpu else max(1, usable_cores() // 4)
    with _pool(workers, processes=len(first) == _TASKS_WORTH_PROCESSES) as pool:
        keys: deque[list[str]] = deque()

        def files() -> Iterator[list[bytes]]:
            for task in chain(first, tasks):
                keys.append([key for key, _ in task])
                yield [data for _, data in task]

        for prepared in map_ahead(pool, partial(prepare, preprocessing), files(), 4 * workers):
            yield from zip(keys.popleft(), prepared, strict=True)


def _pool(workers: int, *, processes: bool) -> Executor:
    if not processes:
        return ThreadPoolExecutor(workers)
    # Unlike the standard library's, loky's workers neither fork CUDA nor rerun the user's script.
    from loky import ProcessPoolExecutor

    pool: Executor = ProcessPoolExecutor(workers, env={"OPENBLAS_NUM_THREADS": "1"})
    return pool


def _tasks(images: Iterable[tuple[str, bytes]]) -> Iterator[list[tuple[str, bytes]]]:
    task, size = [], 0
    for image in images:
        task.append(image)
        size += len(image[1])
        if len(task) == _IMAGES_PER_TASK or size >= _BYTES_PER_TASK:
            yield task
            task, size = [], 0
    if task:
        yield task
