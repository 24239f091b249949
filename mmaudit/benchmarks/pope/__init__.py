"""POPE: yes/no questions about which objects are in an image."""
