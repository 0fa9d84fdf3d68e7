"""Narrows a wrong tag, key or secret down to the step of the RFC in which the client went wrong.

This runs only after a failure, and never changes a verdict.
"""
