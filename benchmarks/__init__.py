"""Measurements of the finished commands. docs/performance.md holds the figures."""
