"""The RPCs that make one proposal, each seen as the ProposalDescription that it stands for."""

from typing import Any

from mls_driver.interface import RPCS, pb

PROPOSAL_RPCS = {rpc.name: rpc.proposal_type for rpc in RPCS.values() if rpc.proposal_type}
_BY_TYPE = {kind: RPCS[name] for name, kind in PROPOSAL_RPCS.items()}
# The fields that each request shares with a description.
_FIELDS = {
    kind: [field.name for field in rpc.request.DESCRIPTOR.fields if field.name != "state_id"]
    for kind, rpc in _BY_TYPE.items()
}


def describe(rpc: str, request: Any) -> pb.ProposalDescription:
    kind = PROPOSAL_RPCS[rpc]
    fields = {name: getattr(request, name) for name in _FIELDS[kind]}
    return pb.ProposalDescription(proposal_type=kind, **fields)


def request_for(description: pb.ProposalDescription, state_id: int) -> tuple[str, Any]:
    """The inverse of `describe`: the RPC and its request."""
    rpc = _BY_TYPE[description.proposal_type]
    fields = {name: getattr(description, name) for name in _FIELDS[rpc.proposal_type]}
    return rpc.name, rpc.request(**fields, state_id=state_id)
