"""From the options of `clean-instructions` to its second check."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from mmaudit.command import Location, Option
from mmaudit.errors import MmauditError
from mmaudit.instructions.cleaning.looking.check import SecondCheck
from mmaudit.instructions.cleaning.looking.checkers import MEASURED_CHECKER, Checker
from mmaudit.instructions.cleaning.looking.nouns import open_vocabulary
from mmaudit.instructions.cleaning.looking.pictures import Pictures
from mmaudit.instructions.cleaning.looking.presence import Presence
from mmaudit.instructions.cleaning.looking.questioning import Questioner
from mmaudit.mentions import KnownObjects, Vocabulary, load_vocabulary
from mmaudit.mentions.sight import Sight, thresholds_of
from mmaudit.models.detectors import DetectorModel
from mmaudit.runs import ModelRecord

Objects = Annotated[Sequence[str], Option("Further nouns for an open-vocabulary detector.")]
CountsOption = Annotated[bool, Option("Without annotations, check and correct numbers.")]
CheckerOption = Annotated[
    str | None, Option(f"A model that checks attributes and relations, such as {MEASURED_CHECKER}.")
]
CheckerThreshold = Annotated[
    float | None, Option("A detail is wrong below this probability of yes.", 0, 0.5)
]


@dataclass(frozen=True)
class Looking:
    detector: DetectorModel | None
    detector_threshold: float | None
    checks_counts: bool
    checker: Checker | None
    store: Location | None
    device: str

    def records(self) -> list[ModelRecord]:
        models = {"detector": self.detector, "checker": self.checker and self.checker.model}
        return [model.record(role) for role, model in models.items() if model]

    def vocabulary(self, objects: Sequence[str], files: Sequence[Location]) -> Vocabulary:
        """What is checked where there are no annotations."""
        if not (model := self.detector):
            raise MmauditError("Nothing to check against. Pass --annotations, or a --detector.")
        if model.is_open:
            return open_vocabulary(objects, files)
        if objects:
            raise MmauditError(
                f"{model.name} finds only its own {len(model.labels)} labels. For --objects, pass "
                "an open-vocabulary --detector, such as google/owlvit-base-patch32."
            )
        return load_vocabulary(model.labels, files)

    def second_check(
        self, known: KnownObjects | Vocabulary, pictures: Pictures
    ) -> SecondCheck | None:
        vocabulary = known.vocabulary if isinstance(known, KnownObjects) else known
        presence, questioner = None, None
        if self.detector:
            sight = Sight(self.detector, vocabulary, self.store, self.device)
            thresholds = thresholds_of(self.detector, self.detector_threshold)
            presence = Presence(vocabulary, sight, pictures, thresholds, known is vocabulary)
        if self.checker:
            questioner = Questioner(self.checker, open_vocabulary(), pictures, self.store)
        if not presence and not questioner:
            return None
        return SecondCheck(presence, self.checks_counts, questioner)
