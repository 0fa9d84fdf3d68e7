"""What `decide` is given beside the evidence, what it may ask for, and what it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mls_driver.mls.policy import Violation
from mls_driver.transcript.records import Verdict
from mls_driver.verdict.evidence import Evidence
from mls_driver.verdict.limits import Limit
from mls_driver.verdict.obligation import Demand


class Probe(NamedTuple):
    """Does this client refuse every case that demands this much or more?"""

    label: str
    demand: Demand


class Rerun(NamedTuple):
    """What happens up to this step, with a plain embedded client as all but the `kept` actors?"""

    step: int
    kept: tuple[str, ...] = ()
    choice: str = ""  # one lawful choice that the embedded client makes all the same
    derivation: str = ""  # the DeriveKeyPair that the embedded client uses, if not the suite's


@dataclass(frozen=True)
class Result:
    """A verdict with its grounds. It names actors; `Facts.labels` has their clients."""

    verdict: Verdict
    message: str = ""
    evidence: Evidence | None = None
    violation: Violation | None = None
    blame: str = ""  # empty if the evidence does not decide, or if no client is at fault
    suspects: tuple[str, ...] = ()  # one of these is at fault, and a rerun may show which
    sender: str = ""
    receiver: str = ""
    limit: str = ""  # the name of what is unsupported
    choice: str = ""  # the partner's lawful choice that the client could not take
    reruns: tuple[str, ...] = ()  # what each showed
    ends_run: bool = True
    question: Probe | Rerun | None = None  # its answer may change this result
    others: "tuple[Result, ...]" = ()  # the run's further failures and unsupported features


@dataclass(frozen=True)
class Facts:
    labels: Mapping[str, str]  # of each actor's client
    limits: Mapping[str, Sequence[Limit]] = field(default_factory=dict)  # by label
    ignorable: frozenset[str] = frozenset()  # what any client may leave undone
    probes: Mapping[Probe, bool] = field(default_factory=dict)
    # The rest is for reruns. A rerun's answer is the result that ended it, or else None.
    can_rerun: bool = False
    can_isolate: bool = False  # the embedded client can share a group with the others
    reruns: Mapping[Rerun, Result | None] = field(default_factory=dict)
    trusted: frozenset[str] = frozenset()  # the labels of the embedded client, with no bug planted
    choices: tuple[str, ...] = ()  # those that a rerun can ask for
    derivations: tuple[str, ...] = ()  # the suite's DeriveKeyPair, then others in use for its KEM
    varied: bool = False  # the embedded client made such choices in the run itself
