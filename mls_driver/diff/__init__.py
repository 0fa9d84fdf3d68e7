"""Transcripts compared by meaning."""
