"""Follows a group from its packets: stateUpdate, rule checks and blame."""
