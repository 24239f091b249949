"""Self-contained HTML reports. An audit's template lies beside its code and extends base.html."""

from mmaudit.reports.pages import count, render, thumbnail

__all__ = ["count", "render", "thumbnail"]
