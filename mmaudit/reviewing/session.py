"""One sitting with a run: its findings by number, and the decisions made so far."""

import io
import shlex
import threading
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from mmaudit.benchmarks.paired.questions import PATTERNS, fault, tidied
from mmaudit.errors import MmauditError
from mmaudit.releases.building import PIPELINE
from mmaudit.remote import with_urls
from mmaudit.reviewing.findings import Finding, Findings
from mmaudit.runs.decisions import (
    Decision,
    Decisions,
    PairQuestion,
    Verdict,
    read_decisions,
    save_decisions,
)
from mmaudit.runs.destination import REUSE
from mmaudit.sources.images import decode_image

_LONGEST_SIDE = 2048


class Choice(msgspec.Struct, forbid_unknown_fields=True):
    """What the page sends."""

    verdict: Verdict | None
    question: PairQuestion | None = None


class Session:
    def __init__(self, run: Path, findings: Findings) -> None:
        self.run = run
        self.findings = findings
        self._latest = dict(read_decisions(findings.kind, run).latest)
        self._saving = threading.Lock()

    @property
    def next_step(self) -> str:
        run = shlex.quote(with_urls(str(self.run)))
        if (self.run / PIPELINE).is_file():
            return f"To apply the decisions, run its pipeline again with --review {run}"
        if (self.run.resolve().parent / REUSE).is_dir():
            return "To apply the decisions, run the pipeline again"
        return self.findings.wording.next_step.format(run=run)

    def verdicts(self) -> pl.Series:
        with self._saving:
            return Decisions(self.findings.kind, self._latest).verdicts(self.findings.table)

    def overview(self) -> dict[str, Any]:
        """Enough for the page to count, filter and move without asking: a few bytes a finding."""
        groups = self.findings.table["group"]
        return {
            "run": self.run.resolve().name,
            "kind": self.findings.kind,
            "accept": self.findings.wording.accept,
            "reject": self.findings.wording.reject,
            "next_step": self.next_step,
            "patterns": PATTERNS,
            "verdicts": self.verdicts().str.head(1).fill_null("-").str.join().item(),
            "group_names": groups.unique().sort().to_list(),
            "groups": (groups.rank("dense") - 1).to_list(),
        }

    def card(self, number: int) -> dict[str, Any]:
        finding = self._finding(number)
        decision = Decisions(self.findings.kind, self._latest).about(finding)
        question = decision and decision.question and decision.question_for(finding["sha256_a"])
        return msgspec.structs.asdict(self.findings.card(finding)) | {"question": question}

    def picture(self, number: int, which: int) -> bytes:
        """Always our own JPEG: it is upright as the encoders saw it, and can hold no script."""
        data = self.findings.picture(self._finding(number), which)
        image = decode_image(data, draft_side=_LONGEST_SIDE)
        image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        encoded = io.BytesIO()
        image.save(encoded, "JPEG", quality=95, subsampling=0, comment=b"")
        return encoded.getvalue()

    def decide(self, number: int, choice: Choice) -> None:
        question = tidied(choice.question) if choice.question else None
        if question and self.findings.kind != "pair":
            raise MmauditError("Only a pair can have a question.")
        if question and (remedy := fault(question)):
            raise MmauditError(remedy)
        decision = Decision.now(self.findings.kind, choice.verdict, self._finding(number), question)
        with self._saving:
            save_decisions(self.run, [decision])
            self._latest[decision.key] = decision

    def _finding(self, number: int) -> Finding:
        if number >= self.findings.table.height:
            raise IndexError(number)
        return self.findings.table.row(number, named=True)
