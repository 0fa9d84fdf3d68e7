"""Records the tree of each epoch once, and which recorded tree each step started from."""

from mls_driver.referee.view import EpochView
from mls_driver.transcript.records import StepRecord


class StepTrees:
    def __init__(self) -> None:
        self._steps: dict[EpochView, int] = {}  # the step that holds each epoch's tree

    def add(self, record: StepRecord, start: EpochView | None, reached: EpochView | None) -> None:
        """`start` is the epoch that the step's actor was in, and `reached` one that it began."""
        if reached:
            start = reached.previous()
        if start in self._steps:
            record["tree_from"] = self._steps[start]
        if reached and reached not in self._steps and (tree := reached.tree()):
            self._steps[reached] = record["index"]
            record["tree"] = tree
            if (changed := reached.changed_nodes()) is not None:
                record["changed"] = changed
