"""From what a user pastes to the fields of a packet, and the rules that it breaks."""
