"""Preference pairs whose answers differ in truth, and not in length."""
