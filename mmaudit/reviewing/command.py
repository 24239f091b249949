"""The `review` command."""

import os
import sys
import threading
import webbrowser
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

from mmaudit.command import Input, Location, Locations, Option, Result, command
from mmaudit.progress import note
from mmaudit.reports import count
from mmaudit.sources.files import local_path


@dataclass(frozen=True, kw_only=True)
class Review(Result):
    """Where a run's review stands, with earlier sittings counted."""

    kind: str
    findings: int
    accepted: int
    rejected: int
    next_step: str

    @property
    def undecided(self) -> int:
        return self.findings - self.accepted - self.rejected

    def summary(self) -> dict[str, Any]:
        figures = ("kind", "findings", "accepted", "rejected", "undecided")
        return {name: getattr(self, name) for name in figures}

    def describe(self) -> str:
        if not self.findings:
            return f"The run has no {self.kind}s to review."
        tally = (
            f"{count(self.findings, self.kind)}: {self.accepted:,} accepted, "
            f"{self.rejected:,} rejected, {self.undecided:,} undecided."
        )
        return tally if self.undecided == self.findings else f"{tally}\n{self.next_step}"


@command
def review(
    run: Annotated[Location, Input("A run with pairs, flags, leaks or questions.")],
    *,
    annotations: Annotated[
        Locations | None, Input("Object annotations, to draft the pairs' questions.", many=True)
    ] = None,
    images: Annotated[
        Location | None, Input("The images' root, if they have moved or the run was not told.")
    ] = None,
    port: Annotated[int, Option("On 127.0.0.1. With 0, any free one.", 0, 65535)] = 0,
    browser: Annotated[bool, Option("Open the page in a browser.")] = True,
) -> Review:
    """Accept or reject a run's findings on a local page, by keyboard.

    Each decision is saved at once in the run, and feeds the next build. End with Ctrl-C, or
    with the page's Finish.
    """
    from mmaudit.reviewing.kinds import open_findings
    from mmaudit.reviewing.server import ReviewServer
    from mmaudit.reviewing.session import Session

    findings = open_findings(run, images, annotations)
    session = Session(local_path(run), findings)
    if total := findings.table.height:
        with ReviewServer(session, port) as server, suppress(KeyboardInterrupt):
            note(f"Review {count(total, findings.kind)} at {server.url}")
            note("Each decision is saved at once. Press Ctrl-C to end.")
            if browser and _has_desktop():
                threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
            server.serve_forever(poll_interval=0.1)
    verdicts = session.verdicts()
    return Review(
        kind=findings.kind,
        findings=total,
        accepted=int((verdicts == "accept").sum()),
        rejected=int((verdicts == "reject").sum()),
        next_step=session.next_step,
    )


def _has_desktop() -> bool:
    """Without one, `webbrowser` would start a text browser in this terminal."""
    variables = ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    return sys.platform != "linux" or any(map(os.environ.get, variables))
