"""From scripts and clients to records: the plan, the scheduler and the interpreter."""
