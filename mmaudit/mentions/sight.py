"""What a detector sees, in the categories of a vocabulary."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Annotated, NamedTuple

from mmaudit.command import Location, Option
from mmaudit.errors import MmauditError
from mmaudit.mentions.inflection import plain_name
from mmaudit.mentions.vocabulary import Vocabulary
from mmaudit.models.detectors import LOWEST_SCORE, DetectorModel, find_detector
from mmaudit.progress import note
from mmaudit.store import open_store
from mmaudit.store.cached_detector import CachedDetector

DEFAULT_DETECTOR = "facebook/detr-resnet-50"
NO_DETECTOR = "none"

DetectorOption = Annotated[
    str | None,
    Option(f"A transformers object detector, or none. With --images, {DEFAULT_DETECTOR}."),
]
ThresholdOption = Annotated[
    float | None,
    Option("The score from which an object counts as seen. By detector.", LOWEST_SCORE, 1),
]


class Thresholds(NamedTuple):
    overruling: float
    """Enough to spare a claim, where annotations say absent."""
    vetoing: float
    """Enough to keep a benchmark from expecting a no."""
    alone: float
    """Enough to believe a text, where there are no annotations."""
    faint: float
    sure: float
    """Boxes are counted only if none scores between `faint` and this."""


_FOR_FIXED_LABELS = Thresholds(0.4, 0.7, 0.2, 0.05, 0.95)
_FOR_OPEN = Thresholds(0.15, 0.1, 0.02, 0.02, 0.3)
# The weights on which benchmarks/second_check.py chose those.
_MEASURED = {
    "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
    "4dbe0399f0b7d7c8dddf1535a98769cc30743bebc877aea681998c8d984ce52b",
}


def choose_detector(name: str | None, *, by_default: bool) -> DetectorModel | None:
    """The detector that `--detector` names. Left out, it is the default one if `by_default`."""
    chosen = name or (DEFAULT_DETECTOR if by_default else NO_DETECTOR)
    try:
        return None if chosen.lower() == NO_DETECTOR else find_detector(chosen)
    except MmauditError as error:
        if name:
            raise
        raise MmauditError(f"{error} To do without a detector, pass --detector none.") from error


def thresholds_of(model: DetectorModel, given: float | None) -> Thresholds:
    usual = _FOR_OPEN if model.is_open else _FOR_FIXED_LABELS
    if given is not None:
        return Thresholds(given, given, given, given, max(given, usual.sure))
    if model.weights_sha256 not in _MEASURED:
        note(f"No threshold has been measured for {model.name}. Check a sample of the result.")
    return usual


class Sight:
    def __init__(
        self, model: DetectorModel, vocabulary: Vocabulary, store: Location | None, device: str
    ) -> None:
        self.detector = CachedDetector(open_store(store), model, device)
        self.labels: dict[str, list[str]] = defaultdict(list)
        """For each category that the detector can see, its names for it."""
        if model.is_open:
            self.labels |= {name: [plain_name(name)] for name in vocabulary.categories}
        for label in () if model.is_open else model.labels:
            term = vocabulary.terms.get(plain_name(label))
            meant = (label,) if label in vocabulary.categories else term.categories if term else ()
            for category in meant:
                self.labels[category].append(label)

    def close(self) -> None:
        self.detector.save()

    def scores(self, data: bytes, categories: Iterable[str]) -> dict[str, list[float]]:
        """The score of each box, highest first, for those `categories` that it can see.

        Raises `UnreadableImage`.
        """
        known = {name: self.labels[name] for name in categories if name in self.labels}
        if not known:
            return {}
        found = defaultdict(list)
        wanted = [label for labels in known.values() for label in labels]
        for label, score, *_ in self.detector.detect(data, wanted):
            found[label].append(score)
        return {
            name: sorted((score for label in labels for score in found[label]), reverse=True)
            for name, labels in known.items()
        }
