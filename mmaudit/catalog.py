"""The list of commands, from which the command line and the Python API are both made."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mmaudit.command import Result

# Command name -> the module that holds its function. `--help` keeps this order.
COMMANDS: dict[str, str] = {
    "demo": "mmaudit.demonstration",
    "mine-blind-pairs": "mmaudit.pairs.command",
    "embed": "mmaudit.embedding",
    "build-pope": "mmaudit.benchmarks.pope.build",
    "build-mmstar": "mmaudit.benchmarks.mmstar.build",
    "build-mmvp": "mmaudit.benchmarks.paired.build",
    "score chair": "mmaudit.instructions.chair",
    "score pope": "mmaudit.benchmarks.pope.score",
    "score choices": "mmaudit.benchmarks.choices",
    "score mmvp": "mmaudit.benchmarks.mmvp",
    "check-leakage": "mmaudit.leakage.command",
    "clean-instructions": "mmaudit.instructions.cleaning.command",
    "ask": "mmaudit.probes.asking",
    "visual-contribution": "mmaudit.probes.contribution",
    "build-preferences": "mmaudit.instructions.preferences.command",
    "select-counterexamples": "mmaudit.instructions.counterexamples.command",
    "ground": "mmaudit.instructions.grounding.command",
    "tokenize-actions": "mmaudit.actions.command",
    "detokenize-actions": "mmaudit.actions.decoding",
    "mix-features": "mmaudit.pairs.mixing",
    "score mmvp-vlm": "mmaudit.benchmarks.statements",
    "review": "mmaudit.reviewing.command",
    "run": "mmaudit.pipeline.command",
    "verify": "mmaudit.releases.verification",
    "diff": "mmaudit.releases.comparison",
    "export": "mmaudit.publishing.export",
    "publish": "mmaudit.publishing.publish",
}

# Commands of two words are grouped under their first.
GROUPS = {"score": "Score a model's answers or captions."}


def function_name(command: str) -> str:
    return command.replace("-", "_").replace(" ", "_")


def load_command(command: str) -> Callable[..., "Result"]:
    function: Callable[..., Result] = getattr(
        import_module(COMMANDS[command]), function_name(command)
    )
    return function
