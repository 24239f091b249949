"""Pipelines: named steps that call the commands' functions, and end in a release."""
