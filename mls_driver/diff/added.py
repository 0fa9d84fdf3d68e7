"""Leaves out of a comparison the fields that one recording is too old to have.

Within one format, a version may add fields. A golden must go on matching when that is all.
"""

from mls_driver.transcript.records import Record

# The fields of the first release. If only one side has one of these, the sides really differ.
_FIRST = {
    "step": "type run index action actor label outputs calls opened tree observed notes",
    "calls": "actor rpc error request response probe",
    "notes": "message client rule section",
    "result": "type run verdict step scriptStep blame rule section message client rpc said sender"
    " receiver field expected found reruns known log calls",
    "fault": "type fault client outcome verdict rule section level kind summary expected reason"
    " majority trials suite handshake packet message known log rerun",
}
_FIELDS = {place: frozenset(names.split()) for place, names in _FIRST.items()}


def without_added(old: Record, new: Record) -> tuple[Record, Record]:
    """Two steps, results or faults, each without the later fields that the other lacks."""
    return _trimmed(old["type"], old, new), _trimmed(old["type"], new, old)


def spans_versions(old: Record, new: Record) -> bool:
    """Whether one of two results that did not pass is from the first release, and one is later.

    Their runs must still have the same packets, but the driver now words a failure differently,
    and makes more calls to narrow it down.
    """
    return ("kind" in old) != ("kind" in new)


def with_shared_outputs(old: Record, new: Record) -> tuple[Record, Record]:
    """Of the step that ended two runs. The first release kept less of the reply that did so."""
    shared = old["outputs"].keys() & new["outputs"].keys()
    kept = [{key: step["outputs"][key] for key in sorted(shared)} for step in (old, new)]
    return old | {"outputs": kept[0]}, new | {"outputs": kept[1]}


def without_diagnosis(step: Record) -> Record:
    kept = {key: value for key, value in step.items() if key not in ("notes", "observed")}
    return kept | {"calls": [call for call in step["calls"] if not call.get("probe")]}


def _trimmed(place: str, mine: Record, other: Record) -> Record:
    kept = {key: mine[key] for key in mine if key in other or key in _FIELDS[place]}
    for key in _FIELDS[place] & {"calls", "notes"}:
        if len(kept.get(key, ())) == len(other.get(key, ())) > 0:
            kept[key] = [_trimmed(key, a, b) for a, b in zip(kept[key], other[key], strict=True)]
    return kept
