"""Following a commit: through the public pipeline, then through its path and key schedule."""

from mls_driver.mls import rules, transition
from mls_driver.mls.epoch import Epoch
from mls_driver.mls.messages import AuthenticatedContent, PreSharedKey
from mls_driver.mls.policy import Violation
from mls_driver.mls.registry import ContentType, SenderType
from mls_driver.mls.transition import Transition
from mls_driver.mls.treekem import PathSecrets, SentPath
from mls_driver.referee import effects
from mls_driver.referee.intents import Intent
from mls_driver.referee.knowledge import Knowledge, SentCommit
from mls_driver.referee.packets import open_framed
from mls_driver.verdict.evidence import Unverified


def follow_commit(known: Knowledge, sent: SentCommit, data: bytes) -> None:
    known.commits[data] = sent
    epoch = sent.epoch
    sender_type = SenderType.NEW_MEMBER_COMMIT if sent.external else SenderType.MEMBER
    sent.features.update(*(proposal.features for proposal in sent.listed))
    kept = [intent for intent in sent.asked if intent != Intent("update", sent.sender)]
    if [intent.kind for intent in kept] == ["reinit"]:
        sent.new.reinit = kept[0]
    with known.checking_packet(sent.sender, "commit", sent.features):
        signed, whole = open_framed(known, sent, data, ContentType.COMMIT, sender_type)
        if signed is None or not _is_readable(sent, signed):
            return
        received = {
            p.proposed.reference: p.proposed for p in epoch.proposals.values() if p.proposed
        }
        assert signed.content.commit is not None
        covered = transition.covered_proposals(
            signed.content.commit, signed.content.sender, received, known.policy
        )
        psks = (proposed.proposal for proposed in covered)
        sent.psks = [p.psk.replace(psk_nonce=b"") for p in psks if isinstance(p, PreSharedKey)]
        if epoch.state is None:
            return
        sent.transition = step = transition.advance(known.env, epoch.state, signed, received)
        for proposed in covered:
            if not proposed.reference:
                known.freshness.check_proposal(known.labels[sent.sender], proposed.proposal)
        sent.new.learn(step.state)
        sent.new.reinit = known.intent(epoch, covered[0]) if step.changes.reinit else None
        _follow_secrets(known, sent, step)
        sent.verified = whole and sent.new.keys is not None
    if sent.transition:
        effects.settle(known, sent)
    elif sent.request.invalid and known.checking:
        message = f"{sent.sender} took invalid proposals, and its sealed commit may hold them"
        known.found.append(Unverified(actor=sent.sender, name="sealed-commit", message=message))


def _is_readable(sent: SentCommit, signed: AuthenticatedContent) -> bool:
    """False if a reference may name a proposal that is sealed to us."""
    proposals = sent.epoch.proposals.values()
    if signed.content.commit is None or all(proposal.proposed for proposal in proposals):
        return True
    references = {proposal.proposed.reference for proposal in proposals if proposal.proposed}
    return all(
        item.proposal or item.reference in references for item in signed.content.commit.proposals
    )


def _open_path(known: Knowledge, sent: SentCommit, path: SentPath) -> PathSecrets | None:
    """Decrypts each ciphertext that is for a key we hold."""
    derived = None
    for node, targets in path.recipients.items():
        for target in targets:
            holder = path.tree.node(target)
            key = known.keyring.get(holder.encryption_key) if holder else None
            if key is None:
                continue
            secret = path.decrypt(node, target, key, known.policy)
            if derived is None:
                derived = path.derive(node, secret, known.policy)
                known.keyring |= derived.keyring()
                if not known.checking:
                    return derived
            elif secret != derived.secrets[node]:
                field = f"the path secret for node {target}"
                raise Violation(rules.PATH_KEYS, field, found="one that is off the chain")
            sent.opened.add(target)
    return derived


def _follow_secrets(known: Knowledge, sent: SentCommit, step: Transition) -> None:
    if not known.checking and not any(actor.encrypt for actor in known.actors.values()):
        return  # nothing will need them
    old, changes = sent.epoch.keys, step.changes
    path = _open_path(known, sent, step.path) if step.path else None
    psks = {psk_id: known.psk(sent.epoch, psk_id) for psk_id in changes.psks}
    if old is None or (step.path and not path) or None in psks.values():
        return
    init = transition.init_secret(old.secrets, changes, known.policy)
    commit_secret, context = path.commit_secret if path else None, step.state.context
    secrets = transition.schedule(
        known.env, changes, context, init, commit_secret, psks.get
    ).secrets
    transition.check_confirmation(step.state, secrets, known.policy)
    sent.new.keys = Epoch(step.state, secrets)
