"""Two clients' runs, for `compare`."""

from collections.abc import Sequence

from mls_driver.diff.contrast import Contrast
from mls_driver.job.perform import Outcome
from mls_driver.job.summary import Summary
from mls_driver.job.work import Item, Sink


class Contrasting(Sink):
    """Fails the job for a difference that no verdict shows."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.contrast = Contrast(labels)

    def add(self, item: Item, outcome: Outcome, summary: Summary) -> None:
        self.contrast.add(outcome.run, outcome.steps, outcome.result)

    def end(self, summary: Summary) -> None:
        summary.problems += self.contrast.problems()
