"""RFC 9420 with no I/O. Time and randomness are passed in."""
