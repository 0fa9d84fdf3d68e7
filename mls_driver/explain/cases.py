"""Finds the run or the fault of a transcript that the user means."""

from collections.abc import Callable, Iterator

from mls_driver.errors import InputError
from mls_driver.transcript.findings import Findings
from mls_driver.transcript.reader import open_transcript
from mls_driver.transcript.recorded import RecordedRun
from mls_driver.transcript.records import FAILING, Record

Case = RecordedRun | Record  # a run, or a fault record

_LISTED = 10


def find_case(
    path: str,
    run: int | None = None,
    finding: str | None = None,
    fault: str | None = None,
    suits: Callable[[Record, Case], bool] | None = None,
) -> tuple[Record, Case]:
    """The header, and the case. With nothing named, it is the smallest case of the worst finding.

    Of the cases of a named finding, the first that `suits` is preferred. It gets the header too.
    The file is read once, so that it may be a pipe. Only each finding's smallest case is kept.
    """
    smallest: dict[str, Case] = {}
    named: Case | None = None
    with open_transcript(path) as transcript:
        header, findings = transcript.header, Findings(transcript.header["clients"])
        for case in transcript:
            if isinstance(case, RecordedRun):
                if case.run["run"] == run:
                    return header, case
                record, ids = case.run, findings.add_result(case.run, case.result)
            else:
                if case["fault"] == fault and (named is None or case.get("verdict") in FAILING):
                    named = case
                record, ids = case, findings.add_fault(case)
            if suits and finding in ids and suits(header, case):
                return header, case
            for id in ids:
                if findings[id].case is record and findings[id].verdict in FAILING:
                    smallest[id] = case
        name = transcript.name
    if named:
        return header, named
    notes = [transcript.truncated] if transcript.truncated else []
    if run is not None:
        raise InputError(f"{name}: there is no run {run}", *notes)
    if fault is not None:
        raise InputError(f"{name}: there is no fault {fault}", *notes)
    ids = [found.id for found in findings.ranked() if found.id in smallest]
    if finding is None and ids:
        return header, smallest[ids[0]]
    if finding in smallest:
        return header, smallest[finding]
    if finding is None:
        raise InputError(f"{name}: nothing failed. To see a run that passed, give --run", *notes)
    raise InputError(f"{name}: there is no finding {finding}", *_listed(ids), *notes)


def _listed(ids: list[str]) -> Iterator[str]:
    if ids:
        yield "Its findings are:"
    yield from (f"  {id}" for id in ids[:_LISTED])
    if len(ids) > _LISTED:
        yield f"  and {len(ids) - _LISTED:,} more"
