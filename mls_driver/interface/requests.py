"""From the fields of a request to the values of `mls`."""

from collections.abc import Iterable

from mls_driver.interface import CallError, pb
from mls_driver.mls.environment import Environment
from mls_driver.mls.leaves import basic
from mls_driver.mls.messages import (
    Add,
    GroupContextExtensions,
    PreSharedKey,
    PreSharedKeyID,
    Proposal,
    ReInit,
    Remove,
    unwrap,
)
from mls_driver.mls.nodes import Extension, Extensions, KeyPackage
from mls_driver.mls.registry import MLS10, PSKType, ResumptionPSKUsage
from mls_driver.mls.resumption import resumption_id
from mls_driver.mls.state import PublicState
from mls_driver.mls.suites import CipherSuite


def invalid(text: str) -> CallError:
    return CallError("refused", "INVALID_ARGUMENT", text)


def suite_of(env: Environment, code: int) -> CipherSuite:
    if code not in env.suites:
        raise CallError("unsupported", "UNIMPLEMENTED", f"cipher suite {code} is not supported")
    return env.suites[code]


def extensions_of(extensions: Iterable[pb.Extension]) -> Extensions:
    parsed = tuple(Extension(e.extension_type, e.extension_data) for e in extensions)
    if any(extension.extension_type > 0xFFFF for extension in parsed):
        raise invalid("an extension type does not fit in 16 bits")
    return parsed


def leaf_of(state: PublicState, identity: bytes) -> int:
    index = state.tree.find(basic(identity))
    if index is None:
        raise invalid(f"no member has the identity {identity!r}")
    return index


def proposal_of(env: Environment, state: PublicState, asked: pb.ProposalDescription) -> Proposal:
    match asked.proposal_type:
        case b"add":
            return Add(unwrap(asked.key_package, KeyPackage))
        case b"remove":
            return Remove(leaf_of(state, asked.removed_id))
        case b"externalPSK":
            nonce = env.random(state.suite.hash_size)
            return PreSharedKey(PreSharedKeyID(PSKType.EXTERNAL, asked.psk_id, psk_nonce=nonce))
        case b"resumptionPSK":
            usage, nonce = ResumptionPSKUsage.APPLICATION, env.random(state.suite.hash_size)
            return PreSharedKey(resumption_id(usage, state.context.group_id, asked.epoch_id, nonce))
        case b"groupContextExtensions":
            return GroupContextExtensions(extensions_of(asked.extensions))
        case b"reinit":
            suite = suite_of(env, asked.cipher_suite)
            return ReInit(asked.group_id, MLS10, suite.id, extensions_of(asked.extensions))
    raise invalid(f"unknown proposal type {asked.proposal_type!r}")
