"""What a correct client computes at a failure, and where the failing one left that course."""
