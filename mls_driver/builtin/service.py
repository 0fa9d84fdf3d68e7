"""The 34 RPCs of the interop interface. A call that is refused changes nothing."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from google.protobuf.message import Message

from mls_driver.builtin.store import Member, Reinit, Signer, Store, Transaction
from mls_driver.interface import RPCS, CallError, pb
from mls_driver.interface.descriptions import PROPOSAL_RPCS, describe
from mls_driver.interface.requests import extensions_of, invalid, leaf_of, proposal_of, suite_of
from mls_driver.mls import framing, joining, rules
from mls_driver.mls.environment import Environment
from mls_driver.mls.extensions import ExternalSender, external_senders, make_extension
from mls_driver.mls.group import Committed, Group
from mls_driver.mls.keys import CryptoError
from mls_driver.mls.leaves import PrivateKeyPackage, basic, new_key_package, new_leaf
from mls_driver.mls.messages import (
    Add,
    Framed,
    GroupContextExtensions,
    GroupInfo,
    Remove,
    Sender,
    Welcome,
    unwrap,
    unwrap_framed,
    wrap,
)
from mls_driver.mls.nodes import Extensions, KeyPackage
from mls_driver.mls.policy import Stuck, Violation
from mls_driver.mls.proposals import Proposed, check_proposal, preferred
from mls_driver.mls.registry import MLS10, ExtensionType, SenderType
from mls_driver.mls.state import PublicState, encoded_tree
from mls_driver.mls.suites import CipherSuite
from mls_driver.mls.welcome import export_tree

NAME = "mls-driver"


def _authenticator(group: Group) -> bytes:
    return b"" if group.removed else group.epoch.secrets.epoch_authenticator


def _private_keys(own: PrivateKeyPackage) -> dict[str, bytes]:
    return {
        "init_priv": own.init_key.secret,
        "encryption_priv": own.encryption_key.secret,
        "signature_priv": own.signature_key.secret,
    }


class Service:
    """Not safe for two calls at once: the gRPC server holds a lock round it."""

    def __init__(self, env: Environment, name: str = NAME) -> None:
        self.env = env
        self.name = name
        self.store = Store()

    def call(self, rpc: str, request: Message) -> Any:
        """The response to one RPC. A refusal's `__cause__` is the Violation, if there is one."""
        try:
            if rpc in PROPOSAL_RPCS:
                fields = self._propose(request, describe(rpc, request))
            else:
                fields = getattr(self, rpc)(request)
        except (Violation, Stuck, CryptoError) as error:
            raise invalid(str(error)) from error
        return RPCS[rpc].response(**fields)

    # Each method below returns the fields of its RPC's response.

    def Name(self, request: pb.NameRequest) -> dict[str, Any]:
        return {"name": self.name}

    def SupportedCiphersuites(self, request: pb.SupportedCiphersuitesRequest) -> dict[str, Any]:
        return {"ciphersuites": list(self.env.suites)}

    def Free(self, request: pb.FreeRequest) -> dict[str, Any]:
        self.store.free(request.state_id)
        return {}

    # Entering a group

    def _enter(self, group: Group) -> dict[str, Any]:
        state_id = self.store.put(Member(group))
        return {"state_id": state_id, "epoch_authenticator": _authenticator(group)}

    def _public_state(self, info: GroupInfo, tree: bytes) -> PublicState:
        suite = suite_of(self.env, info.group_context.cipher_suite)
        return PublicState.from_group_info(suite, info, tree, self.env.policy)

    def CreateGroup(self, request: pb.CreateGroupRequest) -> dict[str, Any]:
        suite = suite_of(self.env, request.cipher_suite)
        group = joining.create_group(
            self.env, suite, request.group_id, request.identity, request.encrypt_handshake
        )
        return {"state_id": self.store.put(Member(group))}

    def CreateKeyPackage(self, request: pb.CreateKeyPackageRequest) -> dict[str, Any]:
        own = new_key_package(self.env, suite_of(self.env, request.cipher_suite), request.identity)
        id = self.store.put(Transaction(own))
        return {"transaction_id": id, "key_package": wrap(own.key_package), **_private_keys(own)}

    def JoinGroup(self, request: pb.JoinGroupRequest) -> dict[str, Any]:
        held = self.store.get(request.transaction_id, Transaction)
        welcome, tree = unwrap(request.welcome, Welcome), request.ratchet_tree
        group = joining.join(
            self.env, held.package, welcome, tree, request.encrypt_handshake, held.psks
        )
        self.store.free(request.transaction_id)
        return self._enter(group)

    def ExternalJoin(self, request: pb.ExternalJoinRequest) -> dict[str, Any]:
        env, info = self.env, unwrap(request.group_info, GroupInfo)
        state = self._public_state(info, request.ratchet_tree)
        init, init_secret = joining.external_init(env, state.suite, info)
        proposals = [init]
        if request.remove_prior:
            proposals.append(Remove(leaf_of(state, request.identity)))
        for psk in request.psks:
            asked = pb.ProposalDescription(proposal_type=b"externalPSK", psk_id=psk.psk_id)
            proposals.append(proposal_of(env, state, asked))
        leaf = new_leaf(env, state.suite, request.identity)
        psks = {psk.psk_id: psk.psk_secret for psk in request.psks}
        group, commit = joining.external_commit(
            env, state, leaf, init_secret, proposals, request.encrypt_handshake, psks
        )
        return {"commit": wrap(commit), **self._enter(group)}

    # Using a group

    def _member(self, request: Any) -> Member:
        return self.store.get(request.state_id, Member)

    def GroupInfo(self, request: pb.GroupInfoRequest) -> dict[str, Any]:
        group = self._member(request).group
        return {
            "group_info": wrap(group.group_info(request.external_tree)),
            "ratchet_tree": self._tree(group, request.external_tree),
        }

    def _tree(self, group: Group, external_tree: bool) -> bytes:
        return export_tree(self.env, group.state.tree) if external_tree else b""

    def StateAuth(self, request: pb.StateAuthRequest) -> dict[str, Any]:
        return {"state_auth_secret": _authenticator(self._member(request).group)}

    def Export(self, request: pb.ExportRequest) -> dict[str, Any]:
        group = self._member(request).group
        if request.key_length > 255 * group.suite.hash_size:
            raise invalid(f"HKDF yields at most {255 * group.suite.hash_size} bytes")
        secret = group.export(request.label.encode(), request.context, request.key_length)
        return {"exported_secret": secret}

    def Protect(self, request: pb.ProtectRequest) -> dict[str, Any]:
        member = self._member(request)
        member.group, message = member.group.protect(request.plaintext, request.authenticated_data)
        return {"ciphertext": wrap(message)}

    def Unprotect(self, request: pb.UnprotectRequest) -> dict[str, Any]:
        member = self._member(request)
        member.group, content = member.group.unprotect(unwrap_framed(request.ciphertext))
        return {
            "plaintext": content.application_data,
            "authenticated_data": content.authenticated_data,
        }

    def StorePSK(self, request: pb.StorePSKRequest) -> dict[str, Any]:
        kinds: tuple[type[Member | Transaction], ...] = (Member, Transaction)
        held = self.store.get(request.state_or_transaction_id, *kinds)
        new = {request.psk_id: request.psk_secret}
        if isinstance(held, Transaction):
            held.psks |= new
        else:
            held.group = replace(held.group, psks={**held.group.psks, **new})
        return {}

    # Proposals

    def _sent(self, member: Member, group: Group, message: Framed) -> dict[str, Any]:
        member.group = group
        return {"proposal": wrap(message)}

    def _propose(self, request: Any, asked: pb.ProposalDescription) -> dict[str, Any]:
        member = self._member(request)
        proposal = proposal_of(self.env, member.group.state, asked)
        return self._sent(member, *member.group.propose(proposal))

    def UpdateProposal(self, request: pb.UpdateProposalRequest) -> dict[str, Any]:
        member = self._member(request)
        return self._sent(member, *member.group.propose_update())

    def NewMemberAddProposal(self, request: pb.NewMemberAddProposalRequest) -> dict[str, Any]:
        info = unwrap(request.group_info, GroupInfo)
        context = info.group_context
        self.env.policy.equal(rules.VERSION, "group_context.version", MLS10, context.version)
        if encoded_tree(info, b""):  # the request has no field for a tree beside it
            self._public_state(info, b"")
        suite = suite_of(self.env, context.cipher_suite)
        sender = Sender(SenderType.NEW_MEMBER_PROPOSAL)
        own = new_key_package(self.env, suite, request.identity)
        message = joining.outside_proposal(
            self.env, suite, context, sender, own.signature_key, Add(own.key_package)
        )
        id = self.store.put(Transaction(own))
        return {"transaction_id": id, "proposal": wrap(message), **_private_keys(own)}

    def CreateExternalSigner(self, request: pb.CreateExternalSignerRequest) -> dict[str, Any]:
        key = suite_of(self.env, request.cipher_suite).new_signature_key(self.env.random)
        sender = ExternalSender(key.public, basic(request.identity))
        return {"signer_id": self.store.put(Signer(sender, key)), "external_sender": sender.wire}

    def AddExternalSigner(self, request: pb.AddExternalSignerRequest) -> dict[str, Any]:
        member, kind = self._member(request), ExtensionType.EXTERNAL_SENDERS
        old = member.group.state.context.extensions
        senders = (*external_senders(old), ExternalSender.decode(request.external_sender))
        new = (*(e for e in old if e.extension_type != kind), make_extension(kind, senders))
        return self._sent(member, *member.group.propose(GroupContextExtensions(new)))

    def ExternalSignerProposal(self, request: pb.ExternalSignerProposalRequest) -> dict[str, Any]:
        signer = self.store.get(request.signer_id, Signer)
        state = self._public_state(unwrap(request.group_info, GroupInfo), request.ratchet_tree)
        # The Go runner never sets signer_index, so the signer finds its own entry.
        senders = external_senders(state.context.extensions)
        if signer.sender not in senders:
            raise Violation(rules.EXTERNAL_INDEX, "external_senders")
        sender = Sender(SenderType.EXTERNAL, sender_index=senders.index(signer.sender))
        proposal = proposal_of(self.env, state, request.description)
        check_proposal(self.env, state, Proposed(proposal, sender))
        message = joining.outside_proposal(
            self.env, state.suite, state.context, sender, signer.key, proposal
        )
        return {"proposal": wrap(message)}

    # Commits

    def _welcome(self, committed: Committed, external_tree: bool) -> dict[str, Any]:
        return {
            "welcome": wrap(committed.welcome) if committed.welcome else b"",
            "ratchet_tree": self._tree(committed.merged, external_tree),
        }

    def Commit(self, request: pb.CommitRequest) -> dict[str, Any]:
        member = self._member(request)
        listed = list(map(unwrap_framed, request.by_reference))
        group = member.group.handle_proposals(listed)
        me = framing.member(group.leaf_index)
        own = [message for message, proposed in group.proposals.items() if proposed.sender == me]
        proposals = [group.proposals[message] for message in dict.fromkeys(listed + own)]
        proposals += group.inline(
            *(proposal_of(self.env, group.state, d) for d in request.by_value)
        )
        committed = group.commit(
            preferred(proposals, group.leaf_index), request.force_path, request.external_tree
        )
        member.group, member.pending = committed.waiting, committed
        return {"commit": wrap(committed.commit), **self._welcome(committed, request.external_tree)}

    ReInitCommit = Commit

    def _merged(self, member: Member) -> Group:
        if member.pending is None:
            raise CallError("refused", "FAILED_PRECONDITION", "there is no pending commit")
        return member.group.merge(member.pending)

    def _handled(self, member: Member, request: pb.HandleCommitRequest) -> Group:
        commit = unwrap_framed(request.commit)
        if member.pending and member.pending.commit == commit:
            return self._merged(member)
        group = member.group.handle_proposals(list(map(unwrap_framed, request.proposal)))
        return group.handle_commit(commit)

    def _advance(self, request: Any, member: Member, group: Group) -> dict[str, Any]:
        member.group, member.pending = group, None
        return {"state_id": request.state_id, "epoch_authenticator": _authenticator(group)}

    def HandleCommit(self, request: pb.HandleCommitRequest) -> dict[str, Any]:
        member = self._member(request)
        return self._advance(request, member, self._handled(member, request))

    def HandlePendingCommit(self, request: pb.HandlePendingCommitRequest) -> dict[str, Any]:
        member = self._member(request)
        return self._advance(request, member, self._merged(member))

    # Reinitialization and branching

    def _await_reinit(self, member: Member, group: Group) -> dict[str, Any]:
        if group.state.reinit is None:
            raise invalid("the commit holds no ReInit proposal")
        suite = suite_of(self.env, group.state.reinit.cipher_suite)
        own = new_key_package(self.env, suite, group.leaf.credential.identity)
        member.group, member.pending = group, None
        return {
            "reinit_id": self.store.put(Reinit(group, own)),
            "key_package": wrap(own.key_package),
            "epoch_authenticator": _authenticator(group),
        }

    def HandleReInitCommit(self, request: pb.HandleCommitRequest) -> dict[str, Any]:
        member = self._member(request)
        return self._await_reinit(member, self._handled(member, request))

    def HandlePendingReInitCommit(self, request: pb.HandlePendingCommitRequest) -> dict[str, Any]:
        member = self._member(request)
        return self._await_reinit(member, self._merged(member))

    def _resume(
        self,
        parent: Group,
        parameters: tuple[CipherSuite, bytes, Extensions],
        packages: Iterable[bytes],
        request: pb.ReInitWelcomeRequest | pb.CreateBranchRequest,
    ) -> dict[str, Any]:
        parsed = [unwrap(package, KeyPackage) for package in packages]
        committed = joining.resume(
            parent, *parameters, parsed, request.force_path, request.external_tree
        )
        group = replace(committed.merged, psks=parent.psks)
        return self._enter(group) | self._welcome(committed, request.external_tree)

    def _follow(self, parent: Group, own: PrivateKeyPackage, request: Any) -> dict[str, Any]:
        welcome, tree = unwrap(request.welcome, Welcome), request.ratchet_tree
        group = joining.join(
            self.env, own, welcome, tree, parent.encrypt_handshake, parent.psks, parent
        )
        return self._enter(group)

    def ReInitWelcome(self, request: pb.ReInitWelcomeRequest) -> dict[str, Any]:
        parent = self.store.get(request.reinit_id, Reinit).parent
        reinit = parent.state.reinit
        assert reinit is not None
        parameters = (suite_of(self.env, reinit.cipher_suite), reinit.group_id, reinit.extensions)
        fields = self._resume(parent, parameters, request.key_package, request)
        self.store.free(request.reinit_id)
        return fields

    def HandleReInitWelcome(self, request: pb.HandleReInitWelcomeRequest) -> dict[str, Any]:
        held = self.store.get(request.reinit_id, Reinit)
        fields = self._follow(held.parent, held.package, request)
        self.store.free(request.reinit_id)
        return fields

    def CreateBranch(self, request: pb.CreateBranchRequest) -> dict[str, Any]:
        parent = self._member(request).group
        parent.check_active()
        parameters = (parent.suite, request.group_id, extensions_of(request.extensions))
        return self._resume(parent, parameters, request.key_packages, request)

    def HandleBranch(self, request: pb.HandleBranchRequest) -> dict[str, Any]:
        own = self.store.get(request.transaction_id, Transaction).package
        fields = self._follow(self._member(request).group, own, request)
        self.store.free(request.transaction_id)
        return fields
