"""Views of a transcript."""
