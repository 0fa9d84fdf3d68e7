"""The HTML report: one file, whose script builds the page from data that it carries."""
