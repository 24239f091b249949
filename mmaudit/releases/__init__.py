"""Releases: runs with a name, a version and a content id. Building, verifying and comparing."""
