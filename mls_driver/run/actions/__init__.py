"""Each action of the script language, as a function that makes its calls and fills its outputs."""

from collections.abc import Callable
from functools import partial

from mls_driver.run.actions import commits, joining, messages, proposals, resumption
from mls_driver.run.actions.state import RunState
from mls_driver.script import actions as declared
from mls_driver.script.model import Step

ACTIONS: dict[str, Callable[[RunState, Step], None]] = {
    "createGroup": commits.create_group,
    "createKeyPackage": joining.create_key_package,
    "joinGroup": joining.join_group,
    "groupInfo": joining.group_info,
    "installExternalPSK": joining.install_external_psk,
    "addProposal": partial(proposals.propose, "add"),
    "removeProposal": partial(proposals.propose, "remove"),
    "externalPSKProposal": partial(proposals.propose, "externalPSK"),
    "resumptionPSKProposal": partial(proposals.propose, "resumptionPSK"),
    "groupContextExtensionsProposal": partial(proposals.propose, "groupContextExtensions"),
    "reinitProposal": partial(proposals.propose, "reinit"),
    "updateProposal": proposals.update_proposal,
    "newMemberAddProposal": proposals.new_member_add_proposal,
    "createExternalSigner": proposals.create_external_signer,
    "addExternalSigner": proposals.add_external_signer,
    "externalSignerProposal": proposals.external_signer_proposal,
    "commit": commits.commit,
    "handleCommit": commits.handle_commit,
    "handlePendingCommit": commits.handle_pending_commit,
    "fullCommit": commits.full_commit,
    "externalJoin": commits.external_join,
    "protect": messages.protect,
    "unprotect": messages.unprotect,
    "export": messages.export,
    "verifyGroup": messages.verify_group,
    "branch": resumption.branch,
    "reinit": resumption.reinit,
}

if _missing := declared.ACTIONS.keys() - ACTIONS.keys():
    raise ImportError(f"no function performs {', '.join(sorted(_missing))}")
