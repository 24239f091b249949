"""Audit and build vision-language datasets.

Every command is a function here, with underscores for its hyphens and spaces.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mmaudit.catalog import COMMANDS, function_name
from mmaudit.errors import MmauditError as MmauditError

if TYPE_CHECKING:
    from mmaudit.actions.command import tokenize_actions as tokenize_actions
    from mmaudit.actions.decoding import detokenize_actions as detokenize_actions
    from mmaudit.benchmarks.choices import score_choices as score_choices
    from mmaudit.benchmarks.mmstar.build import build_mmstar as build_mmstar
    from mmaudit.benchmarks.mmvp import score_mmvp as score_mmvp
    from mmaudit.benchmarks.paired.build import build_mmvp as build_mmvp
    from mmaudit.benchmarks.pope.build import build_pope as build_pope
    from mmaudit.benchmarks.pope.score import score_pope as score_pope
    from mmaudit.benchmarks.statements import score_mmvp_vlm as score_mmvp_vlm
    from mmaudit.demonstration import demo as demo
    from mmaudit.embedding import embed as embed
    from mmaudit.instructions.chair import score_chair as score_chair
    from mmaudit.instructions.cleaning.command import clean_instructions as clean_instructions
    from mmaudit.instructions.counterexamples.command import (
        select_counterexamples as select_counterexamples,
    )
    from mmaudit.instructions.grounding.command import ground as ground
    from mmaudit.instructions.preferences.command import build_preferences as build_preferences
    from mmaudit.leakage.command import check_leakage as check_leakage
    from mmaudit.pairs.command import mine_blind_pairs as mine_blind_pairs
    from mmaudit.pairs.mixing import mix_features as mix_features
    from mmaudit.pipeline.command import run as run
    from mmaudit.probes.asking import ask as ask
    from mmaudit.probes.contribution import visual_contribution as visual_contribution
    from mmaudit.publishing.export import export as export
    from mmaudit.publishing.publish import publish as publish
    from mmaudit.releases.comparison import diff as diff
    from mmaudit.releases.verification import verify as verify
    from mmaudit.reviewing.command import review as review

_MODULES = {function_name(command): module for command, module in COMMANDS.items()}
__all__ = ["MmauditError"]
__all__ += list(_MODULES)


def __getattr__(name: str) -> Any:
    # Loading on first use keeps `import mmaudit` instant.
    if name not in _MODULES:
        raise AttributeError(f"module 'mmaudit' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
