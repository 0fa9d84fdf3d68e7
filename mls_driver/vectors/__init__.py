"""Verifies the working group's test vectors, and exports passive-client ones."""
