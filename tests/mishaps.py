"""Commands in real processes that are killed, run out of disk, or meet each other."""

import itertools
import multiprocessing
import os
import resource
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

from mmaudit import verify
from mmaudit.cli import main
from mmaudit.runs import read_manifest

_CHANGES = ("os.rename", "os.mkdir", "os.remove", "os.rmdir")

processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(
    [__name__, "mmaudit.pipeline.command", "mmaudit.instructions.cleaning.command"]
)


def _run(arguments, environment, log, kill_at, most_bytes, changes):
    os.environ.update(environment)
    sys.stdout = sys.stderr = Log(log)
    counted = itertools.count(1)

    def watch(event, details):
        if event in _CHANGES or (event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)):
            changes.value = next(counted)
            if changes.value == kill_at:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.dont_write_bytecode = True
    sys.addaudithook(watch)
    if most_bytes is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
    main(arguments)


class Log:
    """Goes through a pipe, which no limit on files cuts short."""

    def __init__(self, pipe):
        self.write = lambda text: pipe.send("" + text)

    def flush(self):
        pass

    def isatty(self):
        return False


class Attempt:
    """`kill_at` counts the changes that it is about to make to the disk, from 1."""

    def __init__(self, arguments, kill_at=None, most_bytes=None):
        self._log, log = processes.Pipe(duplex=False)
        self._changes = processes.Value("i", 0, lock=False)
        settings = list(map(str, arguments)), dict(os.environ), log, kill_at, most_bytes
        self.process = processes.Process(target=_run, args=(*settings, self._changes))
        self.process.start()
        log.close()

    def wait(self):
        said = []
        while self.process.is_alive() or self._log.poll():
            try:
                said += [self._log.recv()] if self._log.poll(0.05) else []
            except (EOFError, OSError):
                break
        self.process.join()
        return Outcome(self.process.exitcode, "".join(said), self._changes.value)


@dataclass
class Outcome:
    status: int
    said: str
    changes: int


def tables_of(run: Path):
    """What a run says, which must be intact. Reports and manifests hold times and paths."""
    assert not verify(run).failed
    outputs = read_manifest(run).outputs
    return {name: file.sha256 for name, file in outputs.items() if not name.endswith(".html")}


def leftovers(folder: Path):
    return [str(path) for path in folder.rglob("*partial") if "store" not in path.parts]
