"""The RPCs that make one proposal, each seen as the ProposalDescription that it stands for."""

from typing import Any

from mls_driver.interface import RPCS, pb

# For each `proposal_type`: its RPC, and the fields that the request shares with a description.
_PROPOSALS = {
    b"add": ("AddProposal", ("key_package",)),
    b"remove": ("RemoveProposal", ("removed_id",)),
    b"externalPSK": ("ExternalPSKProposal", ("psk_id",)),
    b"resumptionPSK": ("ResumptionPSKProposal", ("epoch_id",)),
    b"groupContextExtensions": ("GroupContextExtensionsProposal", ("extensions",)),
    b"reinit": ("ReInitProposal", ("cipher_suite", "group_id", "extensions")),
}

PROPOSAL_RPCS = {rpc: kind for kind, (rpc, _) in _PROPOSALS.items()}


def describe(rpc: str, request: Any) -> pb.ProposalDescription:
    kind = PROPOSAL_RPCS[rpc]
    fields = {name: getattr(request, name) for name in _PROPOSALS[kind][1]}
    return pb.ProposalDescription(proposal_type=kind, **fields)


def request_for(description: pb.ProposalDescription, state_id: int) -> tuple[str, Any]:
    """The inverse of `describe`: the RPC and its request."""
    rpc, names = _PROPOSALS[description.proposal_type]
    fields = {name: getattr(description, name) for name in names}
    return rpc, RPCS[rpc].request(**fields | {"state_id": state_id})
