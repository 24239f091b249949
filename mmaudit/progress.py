"""Progress and notes on stderr. Stdout is kept for results."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN_LOG_LINES = 15


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def progress(task: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yield `advance(n)`. A terminal gets a bar; a log file gets an occasional line."""
    with (_bar if sys.stderr.isatty() else _log_lines)(task, total) as advance:
        yield advance


@contextmanager
def _bar(task: str, total: int | None) -> Iterator[Callable[[int], None]]:
    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        redirect_stdout=False,
    ) as display:
        bar = display.add_task(task, total=total)
        yield lambda n: display.advance(bar, n)


@contextmanager
def _log_lines(task: str, total: int | None) -> Iterator[Callable[[int], None]]:
    done, last_line = 0, time.monotonic()
    out_of = "" if total is None else f" of {total:,}"

    def advance(n: int) -> None:
        nonlocal done, last_line
        done += n
        if time.monotonic() - last_line > _SECONDS_BETWEEN_LOG_LINES:
            last_line = time.monotonic()
            note(f"{task}: {done:,}{out_of}")

    if total != 0:
        note(task if total is None else f"{task}: 0{out_of}")
    yield advance
