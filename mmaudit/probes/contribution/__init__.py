"""The `visual-contribution` command."""

from mmaudit.probes.contribution.command import visual_contribution

__all__ = ["visual_contribution"]
