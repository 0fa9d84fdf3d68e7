"""One row for each RPC: the packet that it consumes, the one that it emits, and what it changes."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from mls_driver.interface import mls_client_pb2 as pb

_service = pb.DESCRIPTOR.services_by_name["MLSClient"]
SERVICE: str = _service.full_name


class Change(Enum):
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
    changes: Change
    consumes: str = ""  # the kind of packet that another actor made for it
    emits: str = ""  # the kind of packet that it makes
    proposal_type: bytes = b""  # if it stands for a ProposalDescription of this type
    ids: tuple[str, ...] = ()  # the fields of its response that hold an id

    def __str__(self) -> str:
        return self.name


ID_KINDS = ("state_id", "transaction_id", "reinit_id", "signer_id")
RPCS: dict[str, Rpc] = {}


def _rpc(name: str, changes: Change, **row: Any) -> Rpc:
    method = _service.methods_by_name[name]
    request, response = getattr(pb, method.input_type.name), getattr(pb, method.output_type.name)
    ids = tuple(kind for kind in ID_KINDS if kind in method.output_type.fields_by_name)
    RPCS[name] = Rpc(name, request, response, changes, ids=ids, **row)
    return RPCS[name]


def _proposal(name: str, proposal_type: bytes = b"") -> Rpc:
    return _rpc(name, Change.STATE, emits="proposal", proposal_type=proposal_type)


NAME = _rpc("Name", Change.OUTSIDE)
SUPPORTED_CIPHERSUITES = _rpc("SupportedCiphersuites", Change.OUTSIDE)
FREE = _rpc("Free", Change.OUTSIDE)

CREATE_GROUP = _rpc("CreateGroup", Change.GROUP)
CREATE_KEY_PACKAGE = _rpc("CreateKeyPackage", Change.OUTSIDE, emits="KeyPackage")
JOIN_GROUP = _rpc("JoinGroup", Change.GROUP, consumes="Welcome")
EXTERNAL_JOIN = _rpc("ExternalJoin", Change.GROUP, consumes="GroupInfo", emits="commit")

GROUP_INFO = _rpc("GroupInfo", Change.STATE, emits="GroupInfo")
STATE_AUTH = _rpc("StateAuth", Change.NOTHING)
EXPORT = _rpc("Export", Change.NOTHING)
PROTECT = _rpc("Protect", Change.STATE, emits="application message")
UNPROTECT = _rpc("Unprotect", Change.NOTHING, consumes="message")
STORE_PSK = _rpc("StorePSK", Change.STATE)

ADD_PROPOSAL = _proposal("AddProposal", b"add")
UPDATE_PROPOSAL = _proposal("UpdateProposal")
REMOVE_PROPOSAL = _proposal("RemoveProposal", b"remove")
EXTERNAL_PSK_PROPOSAL = _proposal("ExternalPSKProposal", b"externalPSK")
RESUMPTION_PSK_PROPOSAL = _proposal("ResumptionPSKProposal", b"resumptionPSK")
EXTENSIONS_PROPOSAL = _proposal("GroupContextExtensionsProposal", b"groupContextExtensions")
REINIT_PROPOSAL = _proposal("ReInitProposal", b"reinit")
ADD_EXTERNAL_SIGNER = _proposal("AddExternalSigner")

COMMIT = _rpc("Commit", Change.STATE, emits="commit")
HANDLE_COMMIT = _rpc("HandleCommit", Change.EPOCH, consumes="commit")
HANDLE_PENDING_COMMIT = _rpc("HandlePendingCommit", Change.EPOCH)

REINIT_COMMIT = _rpc("ReInitCommit", Change.STATE, emits="commit")
HANDLE_PENDING_REINIT_COMMIT = _rpc("HandlePendingReInitCommit", Change.EPOCH, emits="KeyPackage")
HANDLE_REINIT_COMMIT = _rpc(
    "HandleReInitCommit", Change.EPOCH, consumes="commit", emits="KeyPackage"
)
REINIT_WELCOME = _rpc("ReInitWelcome", Change.GROUP, emits="Welcome")
HANDLE_REINIT_WELCOME = _rpc("HandleReInitWelcome", Change.GROUP, consumes="Welcome")
CREATE_BRANCH = _rpc("CreateBranch", Change.GROUP, emits="Welcome")
HANDLE_BRANCH = _rpc("HandleBranch", Change.GROUP, consumes="Welcome")

NEW_MEMBER_ADD_PROPOSAL = _rpc(
    "NewMemberAddProposal", Change.OUTSIDE, consumes="GroupInfo", emits="proposal"
)
CREATE_EXTERNAL_SIGNER = _rpc("CreateExternalSigner", Change.OUTSIDE)
EXTERNAL_SIGNER_PROPOSAL = _rpc(
    "ExternalSignerProposal", Change.OUTSIDE, consumes="GroupInfo", emits="proposal"
)

if _missing := _service.methods_by_name.keys() - RPCS.keys():
    raise ImportError(f"the table of RPCs has no row for {', '.join(sorted(_missing))}")

READS = frozenset(rpc.name for rpc in RPCS.values() if rpc.changes is Change.NOTHING)
