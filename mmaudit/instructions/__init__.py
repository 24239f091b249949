"""Audits of text about images: cleaning instruction data, and CHAIR."""
