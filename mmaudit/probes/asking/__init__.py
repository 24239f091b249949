"""The `ask` command."""

from mmaudit.probes.asking.command import ask

__all__ = ["ask"]
