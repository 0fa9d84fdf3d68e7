"""Transcript records: reading, writing and comparing them."""
