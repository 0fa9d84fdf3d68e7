"""One row for each RPC: the packet that it consumes, the one that it emits, and what it changes."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from mls_driver.interface import mls_client_pb2 as pb

_service = pb.DESCRIPTOR.services_by_name["MLSClient"]
SERVICE: str = _service.full_name


class StateChange(Enum):
    """What a call that succeeds does to its actor."""

    NOTHING = auto()  # its group is as it was, so a run can go on without the result
    STATE = auto()  # it stays in its epoch, with something more to remember
    EPOCH = auto()  # it enters the next epoch of its group
    GROUP = auto()  # it has a new group
    OUTSIDE = auto()  # it has no group, or the call does not touch the one that it has


@dataclass(frozen=True, eq=False)
class Rpc:
    name: str
    request: type[Any]  # the protobuf messages
    response: type[Any]
    changes: StateChange
    consumes: str = ""  # the kind of packet that another actor made for it
    emits: str = ""  # the kind of packet that it makes
    proposal_type: bytes = b""  # if it stands for a ProposalDescription of this type
    ids: tuple[str, ...] = ()  # the fields of its response that hold an id

    def __str__(self) -> str:
        return self.name


ID_KINDS = ("state_id", "transaction_id", "reinit_id", "signer_id")
RPCS: dict[str, Rpc] = {}


def _rpc(name: str, changes: StateChange, **row: Any) -> Rpc:
    method = _service.methods_by_name[name]
    request, response = getattr(pb, method.input_type.name), getattr(pb, method.output_type.name)
    ids = tuple(kind for kind in ID_KINDS if kind in method.output_type.fields_by_name)
    RPCS[name] = Rpc(name, request, response, changes, ids=ids, **row)
    return RPCS[name]


def _proposal(name: str, proposal_type: bytes = b"") -> Rpc:
    return _rpc(name, StateChange.STATE, emits="proposal", proposal_type=proposal_type)


NAME = _rpc("Name", StateChange.OUTSIDE)
SUPPORTED_CIPHERSUITES = _rpc("SupportedCiphersuites", StateChange.OUTSIDE)
FREE = _rpc("Free", StateChange.OUTSIDE)

CREATE_GROUP = _rpc("CreateGroup", StateChange.GROUP)
CREATE_KEY_PACKAGE = _rpc("CreateKeyPackage", StateChange.OUTSIDE, emits="KeyPackage")
JOIN_GROUP = _rpc("JoinGroup", StateChange.GROUP, consumes="Welcome")
EXTERNAL_JOIN = _rpc("ExternalJoin", StateChange.GROUP, consumes="GroupInfo", emits="commit")

GROUP_INFO = _rpc("GroupInfo", StateChange.STATE, emits="GroupInfo")
STATE_AUTH = _rpc("StateAuth", StateChange.NOTHING)
EXPORT = _rpc("Export", StateChange.NOTHING)
PROTECT = _rpc("Protect", StateChange.STATE, emits="application message")
UNPROTECT = _rpc("Unprotect", StateChange.NOTHING, consumes="message")
STORE_PSK = _rpc("StorePSK", StateChange.STATE)

ADD_PROPOSAL = _proposal("AddProposal", b"add")
UPDATE_PROPOSAL = _proposal("UpdateProposal")
REMOVE_PROPOSAL = _proposal("RemoveProposal", b"remove")
EXTERNAL_PSK_PROPOSAL = _proposal("ExternalPSKProposal", b"externalPSK")
RESUMPTION_PSK_PROPOSAL = _proposal("ResumptionPSKProposal", b"resumptionPSK")
EXTENSIONS_PROPOSAL = _proposal("GroupContextExtensionsProposal", b"groupContextExtensions")
REINIT_PROPOSAL = _proposal("ReInitProposal", b"reinit")
ADD_EXTERNAL_SIGNER = _proposal("AddExternalSigner")

COMMIT = _rpc("Commit", StateChange.STATE, emits="commit")
HANDLE_COMMIT = _rpc("HandleCommit", StateChange.EPOCH, consumes="commit")
HANDLE_PENDING_COMMIT = _rpc("HandlePendingCommit", StateChange.EPOCH)

REINIT_COMMIT = _rpc("ReInitCommit", StateChange.STATE, emits="commit")
HANDLE_PENDING_REINIT_COMMIT = _rpc(
    "HandlePendingReInitCommit", StateChange.EPOCH, emits="KeyPackage"
)
HANDLE_REINIT_COMMIT = _rpc(
    "HandleReInitCommit", StateChange.EPOCH, consumes="commit", emits="KeyPackage"
)
REINIT_WELCOME = _rpc("ReInitWelcome", StateChange.GROUP, emits="Welcome")
HANDLE_REINIT_WELCOME = _rpc("HandleReInitWelcome", StateChange.GROUP, consumes="Welcome")
CREATE_BRANCH = _rpc("CreateBranch", StateChange.GROUP, emits="Welcome")
HANDLE_BRANCH = _rpc("HandleBranch", StateChange.GROUP, consumes="Welcome")

NEW_MEMBER_ADD_PROPOSAL = _rpc(
    "NewMemberAddProposal", StateChange.OUTSIDE, consumes="GroupInfo", emits="proposal"
)
CREATE_EXTERNAL_SIGNER = _rpc("CreateExternalSigner", StateChange.OUTSIDE)
EXTERNAL_SIGNER_PROPOSAL = _rpc(
    "ExternalSignerProposal", StateChange.OUTSIDE, consumes="GroupInfo", emits="proposal"
)

if _missing := _service.methods_by_name.keys() - RPCS.keys():
    raise ImportError(f"the table of RPCs has no row for {', '.join(sorted(_missing))}")

READS = frozenset(rpc.name for rpc in RPCS.values() if rpc.changes is StateChange.NOTHING)
