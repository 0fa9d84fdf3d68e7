"""One epoch as someone with its secrets sees it, and the messages that it opens."""

from dataclasses import dataclass

from mls_driver.mls import framing
from mls_driver.mls.environment import Environment
from mls_driver.mls.key_schedule import EpochSecrets
from mls_driver.mls.messages import AuthenticatedContent, Framed, PublicMessage
from mls_driver.mls.policy import Policy
from mls_driver.mls.registry import WireFormat
from mls_driver.mls.secret_tree import SecretTree
from mls_driver.mls.state import PublicState


@dataclass(frozen=True)
class Epoch:
    """Using a message key gives a new Epoch, and leaves this one as it was."""

    state: PublicState
    secrets: EpochSecrets
    used: SecretTree | None = None  # None until the first PrivateMessage

    def _keys(self) -> SecretTree:
        if self.used:
            return self.used.copy()
        secrets = self.secrets
        return SecretTree(secrets.suite, secrets.encryption_secret, self.state.tree.n_leaves)

    def protect(self, env: Environment, signed: AuthenticatedContent) -> tuple["Epoch", Framed]:
        state, secrets = self.state, self.secrets
        if signed.wire_format == WireFormat.MLS_PUBLIC_MESSAGE:
            key = secrets.membership_key
            return self, framing.to_public(env, state.suite, signed, state.context, key)
        keys = self._keys()
        message = framing.to_private(env, signed, keys, secrets.sender_data_secret)
        return Epoch(state, secrets, keys), message

    def unprotect(self, message: Framed, policy: Policy) -> tuple["Epoch", framing.Decrypted]:
        state, secrets = self.state, self.secrets
        framing.check_header(message, state.context, policy)
        if isinstance(message, PublicMessage):
            key = secrets.membership_key
            signed = framing.from_public(state.suite, message, state.context, key, policy)
            after, opened = self, framing.Decrypted(signed)
        else:
            keys = self._keys()
            opened = framing.from_private(message, keys, secrets.sender_data_secret, policy)
            after = Epoch(state, secrets, keys)
        state.authenticate(opened.signed, policy)
        return after, opened
