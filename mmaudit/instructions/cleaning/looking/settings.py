"""From the options of `clean-instructions` to its second check."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from mmaudit.command import Location, Option
from mmaudit.errors import MmauditError
from mmaudit.instructions.cleaning.looking.check import SecondCheck
from mmaudit.instructions.cleaning.looking.pictures import Pictures
from mmaudit.instructions.cleaning.looking.presence import Presence
from mmaudit.mentions import KnownObjects, Vocabulary, load_vocabulary
from mmaudit.mentions.lexicon import coco_classes
from mmaudit.mentions.sight import Sight, thresholds_of
from mmaudit.models.detectors import DetectorModel
from mmaudit.runs import ModelRecord

Objects = Annotated[Sequence[str], Option("Further nouns for an open-vocabulary detector.")]
CountsOption = Annotated[bool, Option("Without annotations, check and correct numbers.")]


@dataclass(frozen=True)
class Looking:
    detector: DetectorModel | None
    detector_threshold: float | None
    checks_counts: bool
    store: Location | None
    device: str

    def records(self) -> list[ModelRecord]:
        return [self.detector.record("detector")] if self.detector else []

    def vocabulary(self, objects: Sequence[str], files: Sequence[Location]) -> Vocabulary:
        """What is checked where there are no annotations."""
        if not (model := self.detector):
            raise MmauditError("Nothing to check against. Pass --annotations, or a --detector.")
        if model.is_open:
            listed = ",".join([Path(__file__).with_name("nouns.txt").read_text("utf-8"), *objects])
            nouns = filter(None, map(str.strip, re.split("[,\n]", listed)))
            return load_vocabulary([*coco_classes(), *nouns], files)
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
        if not self.detector:
            return None
        sight = Sight(self.detector, vocabulary, self.store, self.device)
        thresholds = thresholds_of(self.detector, self.detector_threshold)
        presence = Presence(vocabulary, sight, pictures, thresholds, known is vocabulary)
        return SecondCheck(presence, self.checks_counts)
