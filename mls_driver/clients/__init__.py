"""Ways of reaching an implementation, and what is known about each."""
