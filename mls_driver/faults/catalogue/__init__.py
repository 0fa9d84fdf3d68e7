"""Every fault, by id, and the choice of some."""

from collections.abc import Callable, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase

from mls_driver.errors import InputError
from mls_driver.faults.catalogue import (
    encodings,
    fields,
    framing,
    joining,
    leaves,
    paths,
    post_quantum,
    proposals,
)
from mls_driver.faults.fault import Fault
from mls_driver.script.values import suggest

TOPICS = (
    *(encodings.TOPIC, framing.TOPIC, leaves.TOPIC, leaves.PACKAGES, proposals.TOPIC, paths.TOPIC),
    *(joining.WELCOMES, joining.INFOS, joining.TREES, joining.REINITS, joining.BRANCHES),
    *(fields.TOPIC, post_quantum.TOPIC),
)
FAULTS: dict[str, Fault] = {fault.id: fault for topic in TOPICS for fault in topic.faults}


def _in_section(fault: Fault, section: str) -> bool:
    return f"{fault.section}.".startswith(f"{section.lstrip('§ ').rstrip('.')}.")


def select(
    ids: Sequence[str] = (), tags: Sequence[str] = (), sections: Sequence[str] = ()
) -> list[Fault]:
    """The faults that match one value of each filter. A value that matches none is a mistake."""
    every = list(FAULTS.values())
    known_tags = sorted({tag for fault in every for tag in fault.tags})
    filters: list[tuple[str, Sequence[str], Callable[[Fault, str], bool], Sequence[str]]] = [
        ("--fault", ids, lambda fault, glob: fnmatchcase(fault.id, glob), list(FAULTS)),
        ("--tag", tags, lambda fault, tag: tag in fault.tags, known_tags),
        ("--section", sections, _in_section, ()),
    ]
    chosen, problems = every, []
    for option, values, matches, choices in filters:
        for value in values:
            if not any(matches(fault, value) for fault in every):
                near = get_close_matches(value[:100], choices, 1) or choices[:30]
                hint = suggest(value, near, listed=len(choices) <= 30)
                problems.append(f"{option} {value}: no fault matches{hint}")
        if values:
            chosen = [fault for fault in chosen if any(matches(fault, v) for v in values)]
    if problems or not chosen:
        raise InputError(*problems or ["no fault matches all the filters"])
    return chosen
