"""Goes through a commit value by value, beside all that one client gave away."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from mls_driver.mls import transition
from mls_driver.mls.codec import opaque
from mls_driver.mls.extensions import extension_content
from mls_driver.mls.key_schedule import EpochSecrets
from mls_driver.mls.leaves import key_package_ref
from mls_driver.mls.messages import (
    AuthenticatedContent,
    GroupInfo,
    GroupSecrets,
    PreSharedKeyID,
    Welcome,
    unwrap,
)
from mls_driver.mls.policy import UNCHECKED
from mls_driver.mls.registry import ExtensionType, PSKType
from mls_driver.mls.state import encoded_tree
from mls_driver.mls.suites import CipherSuite
from mls_driver.mls.transition import Transition
from mls_driver.mls.tree import RatchetTree
from mls_driver.mls.welcome import open_group_info
from mls_driver.referee.knowledge import Knowledge, Package, SentCommit
from mls_driver.referee.narrowing import values
from mls_driver.referee.narrowing.derivation import Derivation, Witness
from mls_driver.referee.narrowing.slips import Labelled
from mls_driver.referee.narrowing.trace import UNREADABLE, Info, Trace, same
from mls_driver.referee.narrowing.treekem import PROVISIONAL, Entry, TreeTrace
from mls_driver.referee.narrowing.values import OLD


@dataclass
class Reported:
    """What a client said of the epoch that it reached."""

    authenticator: bytes = b""
    exports: list[tuple[tuple[bytes, bytes, int], bytes]] = field(default_factory=list)
    group_info: bytes = b""
    tree: bytes = b""  # beside the GroupInfo


class CommitPackets(NamedTuple):
    commit: bytes  # empty for the first commit of a branch or a reinitialized group
    welcome: bytes
    tree: bytes  # beside the Welcome


class CommitTrace(Trace):
    """From the epoch before a commit to the one after it, for the committer or for another."""

    def __init__(
        self, known: Knowledge, suite: CipherSuite, sent: SentCommit, actor: str, joins: bool
    ) -> None:
        super().__init__(suite, sent.sender == actor, "commit", joins)
        self.known, self.sent = known, sent
        self.env = replace(known.env, policy=UNCHECKED)
        self.welcome: Welcome | None = None
        self.entries: list[Entry] = []

    def trace(self, packets: CommitPackets, reported: Reported) -> Derivation:
        old, d = self.sent.epoch, self.d
        self.start(old, OLD, member=not self.joins and not (self.own and self.sent.external))
        signed = self.open(old, packets.commit, OLD) if packets.commit else None
        step = self._advance(signed)
        self._open_welcome(packets)
        with suppress(*UNREADABLE):
            info = unwrap(reported.group_info, GroupInfo)
            self.infos.append(self._info("its GroupInfo", info, reported.tree, own=True))
        if not step and not self.entries:
            return d
        treekem = TreeTrace(self, self.known, self.sent)
        treekem.tree(step)
        treekem.path_secrets(step, self.entries)
        if signed:
            self.authenticate(old, packets.commit, signed, OLD)
        self._context(step, signed)
        self._schedule(step)
        if signed:
            self.shows("confirmation_tag", signed.confirmation_tag)
        self._reports(reported)
        return d

    # What the packets hold

    def _advance(self, signed: AuthenticatedContent | None) -> Transition | None:
        old = self.sent.epoch
        if self.sent.transition or signed is None or old.state is None:
            return self.sent.transition if signed else None
        proposals = [sent.proposed for sent in old.proposals.values()]
        if None in proposals:
            return None  # it may cover one that is sealed
        with suppress(*UNREADABLE):
            received = {proposed.reference: proposed for proposed in proposals if proposed}
            return transition.advance(self.env, old.state, signed, received)
        return None

    def _psk(self, psk_id: PreSharedKeyID) -> bytes | None:
        return self.known.psk(self.sent.origin[0] if self.sent.origin else self.sent.epoch, psk_id)

    def _secrets_info(self, op: Labelled) -> bytes:
        assert self.welcome is not None
        return op.label(b"Welcome") + opaque(self.welcome.encrypted_group_info)

    def _open_entry(self, package: Package, info: bytes) -> bytes | None:
        assert self.welcome is not None and package.init_key is not None
        sealed = self.welcome.entries[key_package_ref(self.suite, package.key_package)]
        return values.hpke_open(self.suite, package.init_key, sealed, info)

    def _open_welcome(self, packets: CommitPackets) -> None:
        """Opens it with the client's own joiner secret, which may not be the right one."""
        with suppress(*UNREADABLE):
            self.welcome = welcome = unwrap(packets.welcome, Welcome)
            for package in self.known.packages.values():
                reference = key_package_ref(self.suite, package.key_package)
                if package.init_key and reference in welcome.entries:
                    plain = self._open_entry(package, self._secrets_info(Labelled(self.suite)))
                    self.entries.append((package, GroupSecrets.decode(plain) if plain else None))
            for secrets in self._group_secrets():
                info, _ = open_group_info(self.env, self.suite, welcome, secrets, self._psk)
                self.infos.append(self._info("its Welcome", info, packets.tree, self.own))
                break

    def _group_secrets(self) -> Iterator[GroupSecrets]:
        return (secrets for _, secrets in self.entries if secrets)

    def _info(self, source: str, info: GroupInfo, beside: bytes, own: bool) -> Info:
        tree = None
        with suppress(*UNREADABLE):
            tree = RatchetTree.decode(self.suite, encoded_tree(info, beside), UNCHECKED)
        return Info(source, info, tree, own)

    # The new epoch (section 8)

    def _context(self, step: Transition | None, signed: AuthenticatedContent | None) -> None:
        old, confirmed = self.sent.epoch.state, "confirmed_transcript_hash"
        if old and signed:
            values.transcript_hashes(self.d, old.context, old.confirmation_tag, signed)
        else:
            self.d.constant(confirmed, "section 8.2", None)
        self.in_infos(confirmed, lambda shown: shown.info.group_context.confirmed_transcript_hash)
        if step and old:
            values.group_context(
                self.d,
                "GroupContext",
                old.context,
                step.state.context,
                "tree_hash",
                "extensions",
                confirmed,
            )
        else:
            self.d.constant("GroupContext", "of the new epoch", None)
        self.in_infos("GroupContext", lambda shown: shown.info.group_context)

    def _init_secret(self, step: Transition | None) -> str:
        if not (step and step.changes.external_init):
            return values.epoch_secret(self.d, "init_secret", OLD)

        def exported(_: Labelled, secret: bytes) -> bytes | None:
            with suppress(*UNREADABLE):
                old = EpochSecrets(self.suite, secret)
                return transition.init_secret(old, step.changes, UNCHECKED)
            return None

        formula = "exported from the ExternalInit's HPKE context, section 8.3"
        return self.d.add(f"init_secret{OLD}", formula, exported, f"epoch_secret{OLD}", lossy=True)

    def _psks(self, ids: Sequence[PreSharedKeyID]) -> None:
        d, names = self.d, []
        source = self.sent.origin[0] if self.sent.origin else self.sent.epoch
        for index, psk_id in enumerate(ids):
            name, secret = f"psk[{index}]", self._psk(psk_id)
            epoch = source.back_to(psk_id.psk_epoch)
            if psk_id.psktype == PSKType.RESUMPTION and secret and epoch and epoch.keys:
                origin = f"epoch_secret of epoch {epoch.number}"
                if origin not in d.values:
                    d.constant(origin, "for a resumption PSK", epoch.keys.secrets.epoch_secret)
                    d.given(origin, "the authenticator of that epoch")
                values.derived(d, name, origin, b"resumption")
            else:
                d.given(d.constant(name, "as it was stored", secret), "the request that stored it")
            names.append(name)
        values.psk_secret(d, ids, names)

    def _schedule(self, step: Transition | None) -> None:
        d, old = self.d, self.sent.epoch.state
        others = {"the old epoch's GroupContext": old.context} if old else {}
        if step and step.path:
            others[f"the {PROVISIONAL}"] = step.path.context
        values.joiner_secret(d, self._init_secret(step), others)
        for secrets in self._group_secrets():
            taken = d.take("joiner_secret", "the Welcome", secrets.joiner_secret)
            if not taken and not (d.values["joiner_secret"].taken_from and self._is_same(secrets)):
                self.shows("joiner_secret", secrets.joiner_secret, "its Welcome")
        if self.joins:
            d.given("joiner_secret", "the Welcome, which gave it")
        listed = next((secrets.psks for secrets in self._group_secrets()), ())
        self._psks(step.changes.psks if step else listed)
        sealed_info = values.welcome_keys(d)
        if self.welcome and self.entries:
            self._welcome_witnesses(self.welcome, sealed_info)
        else:
            del d.values[sealed_info]
        values.epoch_secrets(d, others)

    def _is_same(self, secrets: GroupSecrets) -> bool:
        return bool(secrets.joiner_secret == self.d["joiner_secret"])

    def _welcome_witnesses(self, welcome: Welcome, sealed_info: str) -> None:
        opens = partial(values.aead_open, self.suite, b"", welcome.encrypted_group_info)
        self.test(sealed_info, lambda keys: opens(keys) is not None, "its Welcome")
        name = self.d.add(
            "encrypted_group_secrets",
            'EncryptWithLabel(init_key, "Welcome", encrypted_group_info, GroupSecrets)',
            self._secrets_info,
            labels=(b"Welcome",),
            shown=False,
        )
        package = min(self.entries, key=lambda entry: entry[1] is not None)[0]
        self.test(name, lambda info: self._open_entry(package, info) is not None, "its Welcome")

    def _reports(self, reported: Reported) -> None:
        def witness(name: str, source: str, found: bytes) -> None:
            self.d.witness(name, Witness(source, partial(same, found), found))

        for shown in self.infos:
            # One who did not make the commit may only have copied its tag.
            if self.own:
                witness("confirmation_tag", shown.source, shown.info.confirmation_tag)
            with suppress(*UNREADABLE):
                content = extension_content(shown.info.extensions, ExtensionType.EXTERNAL_PUB)
                if content and shown.own:
                    witness("external_pub", shown.source, content.external_pub)
        if reported.authenticator:
            witness("epoch_authenticator", "its authenticator", reported.authenticator)
        for asked, secret in reported.exports:
            if secret and asked[2] <= 255 * self.suite.hash_size:
                witness(values.exported_secret(self.d, *asked), "its exported secret", secret)
