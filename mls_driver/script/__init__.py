"""From files and shorthand to a checked `Script`."""
