"""The faults below MUST on which a client differs from the embedded one, as a baseline lists them.

Such a difference is no defect. A new one is a change, though, and as a rule a check that was lost.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from mls_driver.job.baseline_file import DifferencesEntry
from mls_driver.transcript.records import Record

_NAMED = 3  # faults in a message
_VERBS = {"accepted": "accepts", "rejected": "refuses"}


def differs(record: Record) -> bool:
    """Whether a trial ended otherwise than the embedded client's, where the RFC allows both."""
    outcome = record.get("outcome")
    return outcome in _VERBS and outcome != record["expected"] and record["level"] != "must"


class Differences:
    """Clients are named as in a finding's id."""

    def __init__(self, entries: Iterable[DifferencesEntry]) -> None:
        self._listed = {entry.client: frozenset(entry.faults) for entry in entries}
        self._seen: dict[str, set[str]] = {}
        self._steady: dict[tuple[str, str], list[str]] = defaultdict(list)  # by client and verb

    def saw(self, trial: Record, names: Mapping[str, str]) -> None:
        seen = self._seen.setdefault(names[trial["client"]], set())
        if differs(trial):
            seen.add(trial["fault"])

    def is_new(self, trial: Record, names: Mapping[str, str]) -> bool:
        """Under --strict it is a finding instead."""
        listed = self._listed.get(names[trial["client"]])
        is_unlisted = listed is not None and trial["fault"] not in listed
        return is_unlisted and trial["verdict"] == "pass" and differs(trial)

    def confirm(self, trial: Record, names: Mapping[str, str]) -> None:
        """A new difference has shown again with every seed."""
        self._steady[names[trial["client"]], _VERBS[trial["outcome"]]].append(trial["fault"])

    def problems(self) -> Iterator[str]:
        for (client, verb), faults in self._steady.items():
            more = f" and {len(faults) - _NAMED:,} more" if len(faults) > _NAMED else ""
            yield (
                f"{client} now {verb} {', '.join(faults[:_NAMED])}{more}. The RFC allows that, but"
                " it is not among the listed differences, so a check may have changed. If that is"
                " as it should be, use --write-baseline"
            )

    def updated(self, tried_all: bool, whole: bool) -> list[DifferencesEntry]:
        """A client's list is begun only by a job that has `tried_all` the faults."""
        lists = dict(self._listed)
        for client, seen in self._seen.items():
            if tried_all or client in lists:
                kept = () if whole and tried_all else lists.get(client, ())
                lists[client] = frozenset(seen.union(kept))
        return [DifferencesEntry(name, tuple(sorted(lists[name]))) for name in sorted(lists)]
