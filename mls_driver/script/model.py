"""A checked script. Labels are resolved, so every reference is the index of an earlier step."""

from dataclasses import dataclass
from typing import Literal

Outcome = Literal["accept", "refuse", "either"]


@dataclass(frozen=True, slots=True)
class SenderSpec:
    """An entry of `external_senders`: a signer of the script, or a key with a basic credential."""

    signer: str = ""
    signature_key: bytes = b""
    identity: bytes = b""


@dataclass(frozen=True, slots=True)
class Extension:
    extension_type: int
    extension_data: bytes
    senders: tuple[SenderSpec, ...] = ()  # in place of the data, which only the run can then know


@dataclass(frozen=True, slots=True)
class ProposalSpec:
    """An entry of `byValue`, or a `description`."""

    proposal_type: str
    key_package: int | None = None
    removed: str = ""
    psk_id: int | None = None
    epoch_id: int = 0
    extensions: tuple[Extension, ...] = ()
    change_group_id: bool = False
    change_cipher_suite: bool = False


@dataclass(frozen=True, slots=True)
class Expect:
    """What a step asserts. None asserts nothing."""

    outcome: Outcome | None = None
    state_update: tuple[tuple[str, str], ...] | None = None  # the value "*" matches any
    roster: tuple[str | None, ...] | None = None  # by leaf index, without trailing blanks
    epoch: int | None = None
    extensions: tuple[Extension, ...] | None = None


@dataclass(frozen=True, slots=True)
class Step:
    """One action. A key that the action does not take keeps its default."""

    index: int
    action: str
    actor: str = ""
    label: str = ""
    expect: Expect = Expect()
    # References to earlier steps
    key_package: int | None = None
    commit: int | None = None
    welcome: int | None = None
    ciphertext: int | None = None
    psk_id: int | None = None
    external_reinit_proposal: int | None = None
    by_reference: tuple[int, ...] = ()
    psks: tuple[int, ...] = ()
    # Other actors
    removed: str = ""
    joiner: str = ""
    signer: str = ""
    member: str = ""
    proposer: str = ""
    committer: str = ""
    welcomer: str = ""
    members: tuple[str, ...] = ()
    joiners: tuple[str, ...] = ()
    clients: tuple[str, ...] = ()
    # Values
    by_value: tuple[ProposalSpec, ...] = ()
    description: ProposalSpec | None = None
    extensions: tuple[Extension, ...] = ()
    epoch_id: int = 0
    plaintext: bytes = b""  # from `plaintext` or `applicationData`
    authenticated_data: bytes = b""
    exporter_label: str = ""
    context: bytes = b""
    length: int = 32
    force_path: bool = False
    external_tree: bool = False
    remove_prior: bool = False
    change_group_id: bool = False
    change_cipher_suite: bool = False


@dataclass(frozen=True, slots=True)
class Script:
    config: str  # the file's name without its ending
    name: str
    steps: tuple[Step, ...]
    actors: tuple[str, ...]  # in order of first appearance
    path: str = ""  # as the user gave it; empty for the bundled scripts and for `-e`
    shorthand: str = ""  # the text given with `-e`
    comment: str = ""
    section: str = ""
    tags: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class ScriptFile:
    scripts: tuple[Script, ...]
    clients: tuple[str, ...] = ()
    mode: Literal["allCombinations", "random"] | None = None
    notes: tuple[str, ...] = ()  # to show once, on standard error
