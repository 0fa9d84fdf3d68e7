"""What a commit did, and whether that is what was asked.

A commit that the referee could open says so itself. For a sealed one, the trees before and after
tell: a leaf's source shows whether it came from an Add, an Update or a path.
"""

from mls_driver.mls import rules
from mls_driver.mls.messages import PreSharedKeyID
from mls_driver.mls.nodes import LeafNode
from mls_driver.mls.policy import Violation
from mls_driver.mls.registry import LeafNodeSource
from mls_driver.mls.resumption import check_resumed
from mls_driver.referee.findings import REQUEST, ignoring
from mls_driver.referee.intents import Intent, conflicts, show_extensions
from mls_driver.referee.ledger import Effects, Ledger, SentCommit

StateUpdate = list[dict[str, str]]


def state_update(effects: Effects) -> StateUpdate:
    """Leaves are in order of index, since a sender may list Updates and Removes in any order."""
    items = [(f"added[{i}]", str(leaf)) for i, leaf in enumerate(effects.added)]
    items += [(f"updated[{i}]", str(leaf)) for i, leaf in enumerate(sorted(effects.updated))]
    for i, index in enumerate(sorted(effects.removed)):
        items += [(f"removedIndex[{i}]", str(index))]
        items += [(f"removedLeaf[{i}]", effects.removed[index].wire.hex())]
    items += [(f"psks[{i}]", psk.without_nonce.hex()) for i, psk in enumerate(effects.psks)]
    return [{key: value} for key, value in items]


def settle(ledger: Ledger, sent: SentCommit) -> None:
    """Works out a commit's effects as soon as its new tree is known, and checks them."""
    new = sent.new
    sent.effects = _from_wire(sent) or _from_trees(ledger, sent)
    if sent.effects is None or new.leaves is None:
        return
    for index in sent.effects.added:
        package = ledger.packages.get(new.leaves[index])
        sent.doubts |= package.doubts if package else set()
    new.doubts |= sent.doubts - {rules.PACKAGE_EXTENSIONS.id, "wire-format"}
    if not ledger.checking:
        return
    with ledger.judging(sent.sender, "commit", sent.doubts):
        if sent.transition:
            proposals = sent.transition.changes.proposals
            done = {ledger.intent(sent.era, proposed) for proposed in proposals}
        else:
            done = _read_sealed(ledger, sent, sent.effects)
        _compare(ledger, sent, done - {Intent("init")})
        if sent.origin and sent.origin[0].state and new.state:
            check_resumed(sent.origin[0].state, new.state, sent.origin[1], ledger.policy)
    if sent.force_path and not sent.effects.has_path:
        ledger.seen.ignored.append(ignoring(sent.sender, "force_path", "its commit has no path"))


def _psks(sent: SentCommit) -> list[PreSharedKeyID]:
    """In the order asked for, which a sealed commit would not show to differ."""
    left, ordered = list(sent.psk_ids()), []
    for intent in sent.asked:
        if intent.kind == "psk" and intent.value in left:
            left.remove(intent.value)
            ordered.append(intent.value)
    return ordered + left


def _from_wire(sent: SentCommit) -> Effects | None:
    step = sent.transition
    if step is None:
        return None
    changes = step.changes
    added = list(changes.added) + [step.committer] * (sent.committer is None)
    return Effects(added, list(changes.updated), changes.removed, _psks(sent), bool(step.path))


def _from_trees(ledger: Ledger, sent: SentCommit) -> Effects | None:
    before, after = sent.era.leaves, sent.new.leaves
    if before is None and sent.era.number == 0 and sent.committer == 0:
        before = {}  # only the creator was there
    if before is None or after is None:
        return None
    effects, asked = Effects([], [], {}, _psks(sent), False), set(sent.asked)

    def re_added(leaf: LeafNode) -> bool:
        return {Intent("add", leaf), Intent("remove", ledger.name_of(leaf))} <= asked

    for index in sorted(before.keys() | after.keys()):
        old, new = before.get(index), after.get(index)
        if old and new and old.wire == new.wire and not re_added(new):
            continue
        source = new.leaf_node_source if new else None
        if index == sent.committer:
            effects.has_path = source == LeafNodeSource.COMMIT
        elif source == LeafNodeSource.UPDATE:
            effects.updated.append(index)
        else:
            effects.removed |= {index: old} if old else {}
            effects.added += [index] if new else []
            effects.has_path |= source == LeafNodeSource.COMMIT  # an external joiner's
    return effects


def _read_sealed(ledger: Ledger, sent: SentCommit, effects: Effects) -> set[Intent]:
    """The proposals that must have been in a sealed commit."""
    after, extensions = sent.new.leaves or {}, sent.new.extensions or frozenset()
    done = {Intent("update", ledger.name_of(after[index])) for index in effects.updated}
    done |= {Intent("remove", ledger.name_of(leaf)) for leaf in effects.removed.values()}
    if sent.committer is not None:
        done |= {Intent("add", after[index]) for index in effects.added}
    done |= {Intent("psk", psk) for psk in effects.psks}
    met = {intent for intent in sent.asked if intent.met_by(extensions)}
    if not met and sent.era.extensions not in (None, extensions):
        if sent.origin:
            evidence = f"the new group has {show_extensions(extensions)}"
            ledger.seen.ignored.append(ignoring(sent.sender, "extensions", evidence))
        else:
            met = {Intent("extensions", extensions)}
    done |= met
    if not effects.has_path and (not done or any(i.kind not in ("add", "psk") for i in done)):
        ledger.policy.broken(rules.PATH_REQUIRED, "commit.path", "an UpdatePath", "none")
    return done


def _compare(ledger: Ledger, sent: SentCommit, done: set[Intent]) -> None:
    # A committer should also cover what it received earlier in the epoch (section 12.4).
    held = {proposal.intent for proposal in ledger.actor(sent.sender).held}
    if extra := done - set(sent.asked) - held:
        raise Violation(REQUEST, "commit.proposals", _show(set(sent.asked)), _show(extra))
    missing = set(sent.asked) - done
    missing -= {i for i in conflicts(sent.asked, sent.sender) if i.kind != "remove"}
    if missing and not sent.invalid_list:
        finding = ignoring(sent.sender, "a proposal", f"its commit lacks {_show(missing)}")
        if sent.committer is not None or any(intent.kind != "psk" for intent in missing):
            raise finding  # the steps that follow would count on it
        ledger.seen.ignored.append(ignoring(sent.sender, "psks", "its commit proposes none"))


def _show(intents: set[Intent]) -> str:
    return ", ".join(sorted(map(str, intents))[:8]) or "nothing"
