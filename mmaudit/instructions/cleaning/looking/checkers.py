"""The model that `--checker` names, and how far it is believed."""

from dataclasses import dataclass

from mmaudit.errors import MmauditError
from mmaudit.models.chat import ChatModel, LocalModel, vqa
from mmaudit.models.chat.checkpoint import find_checkpoint
from mmaudit.models.chat.wording import YES_NO_INSTRUCTION

MEASURED_CHECKER = "Salesforce/blip-vqa-base"
_MEASURED_THRESHOLD = 0.3  # by benchmarks/details.py


@dataclass(frozen=True)
class Checker:
    model: ChatModel
    threshold: float
    """A detail is wrong below this probability of yes."""
    instruction: str
    """What follows each question."""
    tells_directions: bool


def choose_checker(name: str | None, threshold: float | None, device: str) -> Checker | None:
    if not name:
        if threshold is not None:
            raise MmauditError(
                f"--checker-threshold needs a --checker, such as {MEASURED_CHECKER}."
            )
        return None
    checkpoint = find_checkpoint(name)
    if vqa.ARCHITECTURE in checkpoint.architectures:
        chosen = _MEASURED_THRESHOLD if threshold is None else threshold
        return Checker(vqa.VqaModel(checkpoint, device), chosen, "", tells_directions=False)
    if not checkpoint.sees:
        raise MmauditError(f"--checker {name} reads only text. Pass {MEASURED_CHECKER}.")
    if threshold is None:
        raise MmauditError(
            f"No threshold is known for --checker {name}, and a wrong one removes true sentences. "
            f"Pass {MEASURED_CHECKER}, or choose a --checker-threshold from the details.parquet "
            "of a sample, run with --checker-threshold 0."
        )
    model = LocalModel(name, device=device)
    return Checker(model, threshold, f" {YES_NO_INSTRUCTION}", tells_directions=True)
