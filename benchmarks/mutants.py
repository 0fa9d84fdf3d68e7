"""Switches off each check of the embedded client on one path at a time, and sees what shows it.

A mutant is a rule and a path. The path is an RPC, and the place in its request where the check is
made. The mutants come from the client's code, not from the faults: a rule is on a path if the RPC
runs a function there that names the rule.

    python -m benchmarks.mutants [--verbose] [--rule GLOB]
"""

import argparse
import re
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import cache
from random import Random
from types import CodeType, FrameType, TracebackType
from typing import Any, NamedTuple

from mls_driver.builtin.service import Service
from mls_driver.clients.base import Call
from mls_driver.clients.embedded import Embedded
from mls_driver.faults import choice
from mls_driver.faults.catalogue import FAULTS
from mls_driver.faults.export import receiver
from mls_driver.faults.fault import Fault
from mls_driver.faults.trial import Bench, Setting
from mls_driver.interface import CallError
from mls_driver.mls import rules
from mls_driver.mls.environment import Environment, Hooks
from mls_driver.mls.policy import CLIENT, Policy, Violation
from mls_driver.mls.rules import Rule

# The functions of `mls` that tell one place in a request from another.
_PLACES = {
    "handle_proposals": "message",
    "check_proposal": "proposal",
    "check_key_package": "key-package",
    "_merge": "path",
    "from_group_info": "group-info",
}

_OWN_COMMIT = "(ExternalJoin|CreateBranch|ReInitWelcome)"
_REINIT = "(Handle)?ReInitCommit"
# Why no fault breaks a rule on a path. The first pattern that matches "RULE PATH" has the reason.
UNBREAKABLE = {
    r"after-reinit (Handle\w+|Unprotect|\w+/message|CreateBranch|ReInitWelcome)": "the RFC forbids "
    "only sending in that group, so either answer is right",
    r"after-reinit ReInitCommit": "it takes a second ReInit proposal, which nobody may send",
    r"removed-member ReInitWelcome": "a removed member gets no id with which to make that call",
    r"key-derivation .*": "it only names the cause of a key that another check has refused",
    r"(length-minimal|length-prefix|syntax|trailing-bytes|optional-presence|proposal-type) .*": (
        "the one parser has no switch, and other paths break the rule"
    ),
    r"(application-private|external-\S+|new-member-\S+|key-reuse|membership-tag|sender-leaf) "
    r"(Protect|Commit|ReInitCommit|CreateBranch|ReInitWelcome|ExternalJoin|\w+Proposal)": (
        "the function runs on what the client itself makes"
    ),
    r"(application-private|external-\S+|new-member-\S+|membership-tag) Unprotect"
    r"|(application-private|external-content|external-path|message-kind) \w+/message"
    r"|(application-private|external-index|external-type|new-member-commit) Handle\w*Commit"
    r"|(external-type|new-member-add) \w*ReInitCommit/message"
    r"|(sender-leaf Handle(ReInit)?|external-remove-self HandleReInit)Commit/path": "the kind of "
    "message, or an earlier check of its sender, keeps it from that line",
    r"key-valid (\w+(/message)?|\w+/proposal)": "the key was checked when it entered the group",
    r"leaf-lifetime \w+/(path|proposal)": "only the leaf of a KeyPackage has a lifetime",
    r"group-grease \S+/(path|key-package)": "the rule is for a group's extensions, not a leaf's",
    r"(credential-successor|update-key|remove-leaf|reinit-version|psk-nonce) \w+/proposal": (
        "the request cannot hold such a proposal, or the client makes it from valid parts"
    ),
    rf"(?!epoch|key-reuse)\S+ {_REINIT}(/proposal(/key-package)?)?": "a ReInit stands alone and "
    "changes no leaf, so another check refuses first",
    r"key-reuse HandleReInitCommit/message|key-reuse ReInitCommit/message": "there is only one "
    "proposal beside a ReInit",
    r"(leaf-once|committer-update|reinit-alone|proposal-reference) Commit": "the client leaves "
    "such proposals out",
    r"reinit-alone HandleCommit": "a commit with a ReInit goes to HandleReInitCommit",
    r"(branch-\S+|reinit-match|reinit-members|group-id-new) Handle\w+": "the rule is for the other "
    "way of resuming a group",
    r"welcome-one-resumption JoinGroup": "a new member holds no resumption PSK",
    r"group-info-suite \S+": "a GroupInfo alone is what says which suite is in use",
    r"tree-present NewMemberAddProposal/group-info": "a would-be member needs no tree",
    r"protocol-version \S+": "the client checks it earlier in the same call",
    r"parent-key-unique Commit": "most committers replace that parent, which makes the tree valid",
    r"(extension-unique|group-grease) CreateBranch": "the RFC binds no receiver to these, and many "
    "test servers ignore the extensions of this request",
    rf"\S+ {_OWN_COMMIT}": "the client chooses that part of its commit itself, or has checked it "
    "earlier in the same call",
}
# Why no message breaks a rule without the second rule, which then refuses it. Each pattern is for
# "RULE PATH: SECOND RULE".
ENTAILED = {
    r"(\S+) \S+: \1": "the client checks it again in the same call",
    r"add-twice \S+: signature-key-unique": "the client knows a member by its signature key",
    r"external-content \S+: external-init-once": "such a commit is taken for an external one",
    r"external-path \S+: path-required": "an ExternalInit requires a path",
    r"group-grease \S+: group-extension": "the client lists no GREASE type",
    r"group-info-suite \S+: reinit-match": "the KeyPackage has the ReInit's suite",
    r"key-valid \S+: \w+-signature": "a malformed key verifies no signature",
    r"leaf-credentials \S+: (branch|reinit)-members": "the old group checked the same credentials",
    r"leaf-own-credential \S+: leaf-credentials": "the leaf is one of those that must support it",
    r"leaf-source \S+/path: path-parent-hash": "a leaf of another source has no parent hash",
    r"path-leaf-key HandleReInitCommit/path: path-key-fresh": "the old key is in the tree",
    r"removed-member Handle\w+: ": "a removed member reports no epoch, whatever it is given",
}
# The patterns are broad. If more mutants than this come to match them, a fault has been lost.
MOST_UNBREAKABLE = 304

FATES = {
    "caught": "fail the job",
    "strict": "fail it under --strict, as the RFC asks less than MUST on that path",
    "unchanged": "are the same client: the parser has no switch, or a key or a secret is missing",
    "entailed": "refuse the same messages by a second rule, for a listed reason",
    "unbreakable": "get no message that breaks the rule on that path, for a listed reason",
    "missed": "are missed",
}


class Mutant(NamedTuple):
    rule: str
    path: str

    def __str__(self) -> str:
        return f"{self.rule} {self.path}"


def _path(rpc: str, functions: Iterable[str]) -> str:
    """`functions` are those that are running, from the outside in."""
    return "/".join([rpc, *(_PLACES[name] for name in functions if name in _PLACES)])


def _running(frame: FrameType | None) -> list[str]:
    names = []
    while frame and frame.f_code is not Service.call.__code__:
        names.append(frame.f_code.co_name)
        frame = frame.f_back
    return names[::-1]


def _unwound(trace: TracebackType | None) -> Iterator[str]:
    while trace:
        yield trace.tb_frame.f_code.co_name
        trace = trace.tb_next


@cache
def _rules_named(code: CodeType) -> list[str]:
    named = (getattr(rules, name, None) for name in code.co_names)
    return [rule.id for rule in named if isinstance(rule, Rule) and rule in CLIENT.refused]


class _Skipping(Policy):
    """The client's policy, but for one rule on one path."""

    def __init__(self, client: "Watched") -> None:
        super().__init__(CLIENT.refused)
        self.client, self.rpc = client, ""

    def broken(self, rule: Rule, *about: Any, **named: Any) -> None:  # type: ignore[override]
        if self.client.mutant == (rule.id, _path(self.rpc, _running(sys._getframe()))):
            self.client.has_skipped = True
        else:
            super().broken(rule, *about, **named)


class Watched(Embedded):
    """The embedded client or a mutant of it, which notes what it checks and what is broken."""

    def __init__(self, hooks: Hooks, mutant: Mutant | None = None) -> None:
        super().__init__("mutant", hooks)
        self.mutant = mutant
        self.has_skipped = False
        self.broken: list[Mutant] = []
        self.checked: set[Mutant] | None = None  # filled if it is a set, which is slow

    @contextmanager
    def session(self, seed: bytes) -> Iterator[Call]:
        policy = _Skipping(self)
        env = Environment(Random(seed).randbytes, lambda: int(time.time()), policy, self.hooks)
        service = Service(env)

        def watch(frame: FrameType, event: str, _: Any) -> None:
            if event == "call" and self.checked is not None:
                for rule in _rules_named(frame.f_code):
                    self.checked.add(Mutant(rule, _path(policy.rpc, _running(frame))))

        def call(rpc: str, request: Any) -> Any:
            policy.rpc = rpc
            sys.setprofile(None if self.checked is None else watch)
            try:
                return service.call(rpc, request)
            except CallError as error:
                if isinstance(cause := error.__cause__, Violation):
                    path = _path(rpc, _unwound(cause.__traceback__))
                    self.broken.append(Mutant(cause.rule.id, path))
                raise
            finally:
                sys.setprofile(None)

        yield call


Trial = tuple[Fault, Setting]


def default_trials(pattern: str = "*") -> list[Trial]:
    """Those of `mls-driver test`, in cipher suite 1."""
    faults = [f for f in choice.chosen(FAULTS.values()) if fnmatchcase(f.rule.id, pattern)]
    return [(fault, setting) for fault in faults for setting in choice.settings(fault, [1])]


def survey(trials: Sequence[Trial]) -> tuple[dict[Mutant, list[Trial]], set[Mutant]]:
    """The trials that break each rule on each path, and every pair that the client checks."""
    breaking: dict[Mutant, list[Trial]] = defaultdict(list)
    checked: set[Mutant] = set()
    benches: dict[bool, Bench] = {}
    for fault, setting in trials:
        if fault.recipe.optional not in benches:
            benches[fault.recipe.optional] = Bench(Watched(receiver(fault.recipe).hooks), 1)
        bench = benches[fault.recipe.optional]
        client = bench.client
        assert isinstance(client, Watched)
        client.broken, client.checked = [], None if fault.situation else checked
        bench.run(fault, setting)
        for mutant in dict.fromkeys(client.broken):
            breaking[mutant].append((fault, setting))
    return breaking, checked


def try_mutant(mutant: Mutant, trials: Sequence[Trial]) -> tuple[str, str]:
    """Its fate, which is a key of `FATES`, and a note."""
    results = []
    for fault, setting in trials:
        client = Watched(receiver(fault.recipe).hooks, mutant)
        result = Bench(client, 1).run(fault, setting)
        if result.verdict == "fail":
            return "caught", fault.id
        results.append((fault, result, client.has_skipped))
    if differing := [fault for fault, result, _ in results if result.outcome != fault.expected]:
        return "strict", differing[0].id
    went_on = [result.said for _, result, skipped in results if skipped]
    went_on = [said for said in went_on if "cannot go on past" not in said]
    if not went_on:
        return "unchanged", ""
    notes = [_entailed(mutant, said) for said in went_on]
    return ("entailed", notes[0]) if all(notes) else ("missed", went_on[notes.index("")])


def _entailed(mutant: Mutant, said: str) -> str:
    second = re.search(r"rule (\S+) \(", said)
    text = f"{mutant}: {second[1] if second else ''}"
    return next((why for pattern, why in ENTAILED.items() if re.fullmatch(pattern, text)), "")


def reason(mutant: Mutant) -> str:
    matching = (why for pattern, why in UNBREAKABLE.items() if re.fullmatch(pattern, str(mutant)))
    return next(matching, "")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--verbose", action="store_true", help="list every mutant")
    parser.add_argument("--rule", default="*", help="only the rules that match")
    args = parser.parse_args()
    breaking, checked = survey(default_trials(args.rule))
    counts: Counter[str] = Counter()
    for mutant in sorted(checked.union(breaking)):
        if not fnmatchcase(mutant.rule, args.rule):
            continue
        if mutant in breaking:
            fate, note = try_mutant(mutant, breaking[mutant])
        else:
            note = reason(mutant)
            fate = "unbreakable" if note else "missed"
        counts[fate] += 1
        if args.verbose or fate == "missed":
            print(f"{fate:12}{mutant!s:70}{note}".rstrip())
    pairs = {(mutant.rule, mutant.path.partition("/")[0]) for mutant in breaking}
    print(f"The faults break {len(breaking)} pairs of a rule and a path,", end=" ")
    print(f"and {len(pairs)} of a rule and an RPC. Of {counts.total()} mutants:")
    for fate, meaning in FATES.items():
        print(f"{counts[fate]:5} {meaning}")
    return int(counts["missed"] > 0 or counts["unbreakable"] > MOST_UNBREAKABLE)


if __name__ == "__main__":
    sys.exit(main())
