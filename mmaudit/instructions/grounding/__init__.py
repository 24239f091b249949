"""Attaching, converting and auditing the boxes in instruction rows."""
