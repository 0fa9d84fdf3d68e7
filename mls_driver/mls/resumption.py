"""What ties a reinitialized or branched group to the old one (sections 11.2 and 11.3)."""

from mls_driver.mls import rules
from mls_driver.mls.messages import GroupSecrets, PreSharedKeyID
from mls_driver.mls.policy import Policy
from mls_driver.mls.registry import PSKType, ResumptionPSKUsage
from mls_driver.mls.state import PublicState
from mls_driver.mls.welcome import resumptions

REINIT, BRANCH = ResumptionPSKUsage.REINIT, ResumptionPSKUsage.BRANCH
PSK_RULES = {REINIT: rules.REINIT_PSK, BRANCH: rules.BRANCH_PSK}


def resumption_id(usage: int, group_id: bytes, epoch: int, nonce: bytes = b"") -> PreSharedKeyID:
    return PreSharedKeyID(PSKType.RESUMPTION, b"", usage, group_id, epoch, nonce)


def check_resumption_psk(
    old: PublicState, secrets: GroupSecrets, usage: ResumptionPSKUsage, policy: Policy
) -> None:
    """Checks that a Welcome names the old group. A branch may start from any of its epochs."""
    context = old.context
    named = [psk for psk in resumptions(secrets) if psk.psk_group_id == context.group_id]
    if usage == REINIT:
        named = [psk for psk in named if psk.psk_epoch == context.epoch and old.reinit]
    if not any(psk.usage == usage for psk in named):
        policy.broken(
            PSK_RULES[usage],
            "group_secrets.psks",
            resumption_id(usage, context.group_id, context.epoch).without_nonce,
            b"".join(psk.without_nonce for psk in secrets.psks),
        )


def check_resumed(
    old: PublicState, new: PublicState, usage: ResumptionPSKUsage, policy: Policy
) -> None:
    """Checks the new group against the old. Members match when their credentials do."""
    context = new.context
    before, after = old.tree.census.credentials, new.tree.census.credentials
    policy.equal(rules.RESUMED_EPOCH, "group_context.epoch", 1, context.epoch)
    if usage == BRANCH:
        wanted = old.context.cipher_suite
        policy.equal(rules.BRANCH_SUITE, "group_context.cipher_suite", wanted, context.cipher_suite)
        if context.group_id == old.context.group_id:
            policy.broken(rules.GROUP_ID_NEW, "group_context.group_id", found=context.group_id)
        for credential in after.keys() - before.keys():
            policy.broken(rules.BRANCH_MEMBERS, f"leaf[{after[credential]}]", found=credential)
    elif old.reinit:
        for name in ("group_id", "version", "cipher_suite"):
            wanted, found = getattr(old.reinit, name), getattr(context, name)
            policy.equal(rules.REINIT_MATCH, f"group_context.{name}", wanted, found)
        # Implementations hold extensions in maps, and the RFC gives their order no meaning.
        asked, present = (
            b"".join(sorted(extension.wire for extension in struct.extensions))
            for struct in (old.reinit, context)
        )
        policy.equal(rules.REINIT_MATCH, "group_context.extensions", asked, present)
        for credential in before.keys() - after.keys():
            policy.broken(rules.REINIT_MEMBERS, "ratchet_tree", credential)
