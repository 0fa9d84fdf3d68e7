"""The tour against clients with one defect each."""

import json
import shlex
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from random import Random

import pytest

from mls_driver.builtin.service import Service
from mls_driver.clients.embedded import Embedded
from mls_driver.explore.play import Player
from mls_driver.explore.tour import walks
from mls_driver.faults.planted import BUGS
from mls_driver.interface import CallError
from mls_driver.job.perform import perform
from mls_driver.mls import framing
from mls_driver.mls.environment import Environment, Hooks
from mls_driver.mls.extensions import extension_content
from mls_driver.mls.messages import PrivateMessage, unwrap_framed
from mls_driver.mls.policy import CLIENT
from mls_driver.mls.registry import DEFAULT_EXTENSIONS, ContentType, ExtensionType
from mls_driver.run.case import Options
from mls_driver.transcript.findings import parts
from mls_driver.transcript.rerun import rerun_command


class Refusing(Embedded):
    """It refuses each call for which `when(rpc, request, group before, group after)` holds."""

    def __init__(self, when, hooks=None, kind="refused"):
        super().__init__("bad", hooks, name="unknown")
        self.when, self.kind = when, kind

    @contextmanager
    def session(self, seed):
        service = Service(Environment(Random(seed).randbytes, hooks=self.hooks))

        def call(rpc, request):
            if rpc == "Free" or not hasattr(request, "state_id"):
                return service.call(rpc, request)
            member = service._member(request)
            before = member.group, member.pending
            response = service.call(rpc, request)
            after = member.pending.merged if rpc == "Commit" else member.group
            if self.when(rpc, request, before[0], after):
                member.group, member.pending = before
                code = "INTERNAL" if self.kind == "refused" else "UNIMPLEMENTED"
                raise CallError(self.kind, code, "this will not do at all")
            return response

        yield call


class Job:
    def __init__(self, client):
        self.clients = {"bad": client, "builtin": Embedded("builtin")}
        self.player = Player()

    def try_run(self, run, reruns):
        return perform(run, self.clients, Options(1, reruns=reruns))

    def play(self, walk):
        return self.player.play(walk, 0, 1, "bad", "builtin", self.try_run)

    def first_failure(self, *topics):
        chosen = (walk for topic in topics for walk in walks() if walk.topic == topic)
        outcomes = (o for walk in chosen for o in self.play(walk))
        return next(outcome for outcome in outcomes if outcome.result["verdict"] == "fail")


def named(name):
    return next(walk for walk in walks() if walk.name == name)


def planted(name):
    return Embedded("bad", BUGS[name].hooks(), f"builtin:{name}")


def steps_of(outcome):
    (steps,) = json.loads(outcome.run["shorthand"]).values()
    return steps


def requirement(group):
    extensions = group.state.context.extensions
    return extension_content(extensions, ExtensionType.REQUIRED_CAPABILITIES)


def loses_a_first_message(rpc, request, before, after):
    if rpc != "Unprotect" or not after.epoch.used:
        return False

    def generations(group):
        leaves, keys = group.state.tree.census.leaves, group.epoch._keys()
        return [keys.next_generation(leaf, ContentType.APPLICATION) for leaf in leaves]

    return any(a == 0 and b > 1 for a, b in zip(*map(generations, (before, after)), strict=True))


def holds_adds_to_old_requirements(rpc, request, before, after):
    needed = set(requirement(before).credential_types) if requirement(before) else set()
    leaves = after.state.tree.census.leaves.values()
    return rpc == "Commit" and any(needed - set(x.capabilities.credentials) for x in leaves)


def trips_on_its_seat_being_reused(rpc, request, before, after):
    message = unwrap_framed(request.commit) if rpc == "HandleCommit" and after.removed else None
    if message is None or isinstance(message, PrivateMessage):
        return False
    inline = (item.proposal for item in message.content.commit.proposals)
    return any(hasattr(proposal, "key_package") for proposal in inline)


def refuses_default_types(rpc, request, before, after):
    required = requirement(after)
    return required and not DEFAULT_EXTENSIONS.isdisjoint(required.extension_types)


def refuses_a_return_by_reference(rpc, request, before, after):
    old, new = (group.state.tree.census.credentials.keys() for group in (before, after))
    return rpc == "HandleCommit" and len(request.proposal) == 2 and old == new


def counts_only_members_to_a_late_sender(rpc, request, before, after):
    """It goes wrong for a sender that is still there, with a blank leaf to its left."""
    if rpc != "Unprotect" or after.epoch is not before.epoch:
        return False
    old = before.past[0]
    if unwrap_framed(request.ciphertext).epoch != old.state.context.epoch:
        return False
    sender = old.unprotect(unwrap_framed(request.ciphertext), CLIENT)[1].signed.content.sender
    then, now = (epoch.state.tree.census.leaves for epoch in (old, before.epoch))
    stays = now.get(sender.leaf_index) == then[sender.leaf_index]
    return stays and sorted(then).index(sender.leaf_index) != sender.leaf_index


def cannot_branch_from_its_external_commit(rpc, request, before, after):
    return rpc == "CreateBranch" and not before.past and before.leaf.leaf_node_source == 3


def with_x509(leaf):
    return leaf.replace(capabilities=leaf.capabilities.replace(credentials=(1, 2)))


@pytest.mark.parametrize(
    ("when", "topic", "most"),
    [
        (loses_a_first_message, "messages", 4),
        (holds_adds_to_old_requirements, "stricter", 4),
        (trips_on_its_seat_being_reused, "removals", 3),
        (refuses_default_types, "requirements", 2),
        (counts_only_members_to_a_late_sender, "late", 5),
        (cannot_branch_from_its_external_commit, "sequences", 3),
        (refuses_a_return_by_reference, "returns", 5),
    ],
)
def test_a_defect_that_implementations_have_shipped_is_found(when, topic, most):
    failure = Job(Refusing(when, Hooks(leaf_node=with_x509))).first_failure(topic)
    assert failure.result["blame"] == "bad"
    assert len(steps_of(failure)) <= most


@pytest.mark.parametrize(
    ("bug", "topic", "least"),
    [
        ("extra-root-secret", "large", 2),
        ("tree-not-truncated", "large", 2),
        ("path-to-new-leaves", "large", 3),
        ("no-unmerged-leaves", "large", 4),
        ("psk-order", "psks", 4),
    ],
)
def test_a_failure_is_shrunk_to_within_a_step_of_the_shortest_script(bug, topic, least):
    failure = Job(planted(bug)).first_failure(topic)
    assert failure.result["blame"] == "bad"
    assert len(steps_of(failure)) <= least + 1


def test_the_rerun_command_needs_no_file(cli, tmp_path):
    walk = replace(named("large-1a"), choices=frozenset())
    outcomes = Job(planted("extra-root-secret")).play(walk)
    failure = next(outcome for outcome in outcomes if outcome.result["verdict"] == "fail")
    header = {"seed": 1, "clients": {"bad": {"spec": "builtin:extra-root-secret"}}}
    header["clients"]["builtin"] = {"spec": "builtin"}
    done = cli(*shlex.split(rerun_command(header, failure.run))[1:], cwd=tmp_path)
    assert json.loads(done.stdout.splitlines()[-2])["message"] == failure.result["message"]


def test_one_failure_does_not_hide_the_next():
    def two_defects(rpc, request, before, after):
        return rpc in ("UpdateProposal", "ResumptionPSKProposal")

    outcomes = list(Job(Refusing(two_defects)).play(named("pairs-1a")))
    failures = [outcome.result for outcome in outcomes if outcome.result["verdict"] == "fail"]
    assert {result["rpc"] for result in failures} == {"UpdateProposal", "ResumptionPSKProposal"}
    assert not any(part["verdict"] == "skip" for o in outcomes for part in parts(o.result))


def test_a_missing_feature_is_left_out_of_the_rest_of_the_walk():
    def no_extensions(rpc, request, before, after):
        asked = (item.proposal_type for item in getattr(request, "by_value", ()))
        return rpc == "GroupContextExtensionsProposal" or b"groupContextExtensions" in asked

    walk = named("pairs-1a")
    outcomes = list(Job(Refusing(no_extensions, kind="unsupported")).play(walk))
    *stopped, last = (outcome.result["verdict"] for outcome in outcomes)
    assert (set(stopped), last) == ({"unsupported"}, "pass")
    assert len(stopped) <= 2
    commits = [step for o in outcomes for step in o.steps if step["action"] == "fullCommit"]
    assert len(commits) >= len(walk.moves) - 1


def test_blame_names_the_choice_and_the_walk_goes_on_without_it():
    def refuses_padding(rpc, request, before, after):
        if rpc != "Unprotect":
            return False
        _, opened = before.epoch.unprotect(unwrap_framed(request.ciphertext), framing.UNCHECKED)
        return bool(opened.padding)

    failure, rest = Job(Refusing(refuses_padding)).play(named("choices-1b"))
    assert (failure.result["blame"], failure.result["choice"]) == ("bad", "padding")
    assert rest.result["verdict"] == "pass"
    assert "padding" not in rest.run["choices"] and "application-id" in rest.run["choices"]


def test_a_client_that_fails_everywhere_is_given_up_on_and_what_is_left_is_named(monkeypatch):
    monkeypatch.setattr("mls_driver.explore.play.PATIENCE", 0)
    walk, job = named("seats-1a"), Job(Refusing(lambda rpc, *_: rpc.startswith("Handle")))
    outcomes = list(job.play(walk))
    (skipped,) = (part for part in parts(outcomes[-1].result) if part["verdict"] == "skip")
    assert "steps were not tried" in skipped["message"]


def test_a_defect_in_every_packet_does_not_stand_in_for_a_refusal_that_needs_reruns():
    def keeps_one_update(rpc, request, before, after):
        own = [p for p in before.proposals.values() if p.sender.leaf_index == before.leaf_index]
        return rpc == "HandleCommit" and len(own) > 1

    job = Job(Refusing(keeps_one_update, Hooks(reuse_guard=lambda _: bytes(4))))
    walk = replace(named("waiting-2b"), handshake="private")
    found = {(p["rule"], p["blame"]) for outcome in job.play(walk) for p in parts(outcome.result)}
    assert found == {("reuse-guard", "bad"), ("valid-refused", "bad")}


def test_a_refused_choice_is_named_though_the_words_of_the_refusal_vary():
    class Fickle(Refusing):
        words = count()

        @contextmanager
        def session(self, seed):
            with super().session(seed) as call:

                def rewording(rpc, request):
                    try:
                        return call(rpc, request)
                    except CallError:
                        words = "no " + "x" * (next(self.words) + 2)
                        raise CallError("refused", "INTERNAL", words) from None

                yield rewording

    def sees_a_long_padding(rpc, request, before, after):
        return rpc == "Unprotect" and len(request.ciphertext) > 16000

    walk = replace(named("messages-1a"), choices=frozenset({"long-padding"}))
    failed = [o.result for o in Job(Fickle(sees_a_long_padding)).play(walk)]
    assert [r.get("choice") for r in failed if r["verdict"] == "fail"] == ["long-padding"]
