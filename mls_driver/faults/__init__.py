"""Invalid messages and planted bugs, built from the hooks in `mls`."""
