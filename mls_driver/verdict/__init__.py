"""From evidence to a verdict. Nothing here makes a call or keeps any state."""
