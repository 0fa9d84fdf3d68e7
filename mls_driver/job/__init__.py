"""The one loop: work items, clients, workers, baseline, sinks and exit status."""
