"""One writer at a time for a remote run, with neither locks nor a common clock.

A writer puts down a claim, and goes on only if it then sees no other. It keeps rewriting the claim,
so one that stays the same is that of a command that was killed.
"""

import itertools
import random
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mmaudit.atomic import write_whole
from mmaudit.errors import MmauditError
from mmaudit.progress import note
from mmaudit.remote.folder import RemoteFolder, for_each

WORKSPACE = ".mmaudit-partial"

_CLAIMS = f"{WORKSPACE}/claims"
_SECONDS_BETWEEN_BEATS = 3.0
_SECONDS_UNTIL_DEAD = 60.0


def busy(place: object) -> MmauditError:
    return MmauditError(
        f"Another mmaudit command is writing {place}. Wait for it, or choose another -o."
    )


class Claim:
    def __init__(self, remote: RemoteFolder) -> None:
        self.id = uuid.uuid4().hex
        self._remote = remote
        self._name = f"{_CLAIMS}/{self.id}"

    def confirm(self) -> None:
        if self._remote.read(self._name) is None:
            raise MmauditError(
                f"Another mmaudit command took {self._remote.url} over while this one was "
                "suspended or cut off. Choose another -o, and run again."
            )

    @contextmanager
    def held(self) -> Iterator[None]:
        """The caller has this machine's lock on the run, so its last claim here is a dead one."""
        last = self._remote.records / "claim"
        if last.exists():
            self._remote.remove(last.read_text())
        write_whole(last, self._name.encode())
        is_over = threading.Event()
        heart = threading.Thread(target=self._beat, args=[is_over], daemon=True)
        try:
            self._take()
            heart.start()
            yield
        finally:
            is_over.set()
            if heart.is_alive():
                heart.join()
            with suppress(MmauditError):  # it would hide the error that ended the work
                self._remote.remove(self._name)
                last.unlink()

    def _take(self) -> None:
        self._remote.write(self._name, b"")
        while others := self._others():
            self._remote.remove(self._name)
            self._outwait(others)
            self._remote.write(self._name, b"")

    def _others(self) -> dict[str, str]:
        claims = self._remote.files(_CLAIMS)
        return {name: file.version for name, file in claims.items() if name != self._name}

    def _outwait(self, others: dict[str, str]) -> None:
        note(
            f"Another command has claimed {self._remote.url}. "
            f"Waiting up to {_SECONDS_UNTIL_DEAD:.0f} s to see whether it still runs."
        )
        deadline = time.monotonic() + _SECONDS_UNTIL_DEAD
        while time.monotonic() < deadline:
            # At random, so that two commands that began together do not keep giving way.
            time.sleep(random.SystemRandom().uniform(0, _SECONDS_BETWEEN_BEATS))
            now = self._others()
            if not now.keys() & others.keys():
                return
            if any(now.get(name, version) != version for name, version in others.items()):
                raise busy(self._remote.url)
        for_each(self._remote.remove, others)

    def _beat(self, is_over: threading.Event) -> None:
        for beat in itertools.count():
            if is_over.wait(_SECONDS_BETWEEN_BEATS):
                return
            with suppress(MmauditError):
                self.confirm()
                self._remote.write(self._name, str(beat).encode())
