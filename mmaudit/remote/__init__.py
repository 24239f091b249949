"""Stores and runs at a URL. Commands work in a local mirror, and the server has the last word."""

from mmaudit.remote.folder import RemoteFolder
from mmaudit.remote.mirror import mirror_of, with_urls

__all__ = ["RemoteFolder", "mirror_of", "with_urls"]
