"""The one-line notation, such as `Cab;Sa:1;Dab;Sa2;Eb:1,!2`, expanded to ordinary steps."""

import re
from dataclasses import dataclass, field

from mls_driver.script import limits
from mls_driver.script.values import Invalid, Json, Reading, show, suggest

CONTEXTS = {
    "Basic": {"CS": "Cab;Sa:1_1;Eb:1_1", "CSD": "Cab;Sa:1;Dab;Eb:1"},
    "Hub": {"CS": "Jab;Sa:1_1;Eb:1_1", "CSD": "Jab;Sa:1;Dab;Eb:1"},
}
NAMED = CONTEXTS["Basic"] | {
    f"{context}:{name}": text for context, names in CONTEXTS.items() for name, text in names.items()
}
FORMS = {
    "C": (r"([a-z])([a-z])", "Cab"),
    "D": (r"([a-z])([a-z])", "Dab"),
    "J": (r"([a-z])([a-z])", "Jab"),
    "U": (r"([a-z])([a-z]?)", "Ua or Uab"),
    "S": (r"([a-z])(?::|(?=[0-9_]|$))(.*)", "Sa, Sa:1 or Sa:1_100"),
    "E": (r"([a-z])(?::|(?=[0-9!]|$))(.*)", "Eb:1,!2"),
}


@dataclass
class Epoch:
    members: tuple[str, ...]
    # Once it has ended: the steps just before the commit that ended it.
    closing: list[Json] | None = None


@dataclass
class Message:
    label: str
    sender: str
    length: int
    epoch: Epoch
    readable: dict[str, bool] = field(default_factory=dict)  # as already expected of each peer


def expand(text: str, reading: Reading) -> list[Json]:
    """The steps that `text` stands for. Each bad term is reported."""
    if len(text) > limits.SHORTHAND:
        raise Invalid(f"the shorthand is longer than the limit of {limits.SHORTHAND} characters")
    terms = [term for part in re.split(r"[;\n]", text) if (term := "".join(part.split()))]
    story = Story()
    for number, term in enumerate(terms, 1):
        with reading.at(f"term {number} ({show(term)})"):
            for part in NAMED.get(term, term).split(";"):
                story.tell(part)
    return [step for run in story.runs for step in run]


def _message(text: str) -> tuple[str, int | None]:
    match = re.fullmatch(r"([A-Za-z0-9]{0,32})(?:_([0-9]{1,12}))?", text)
    if not match:
        raise Invalid(f"expected a message such as 1 or 1_100, found {show(text)}")
    length = int(match[2]) if match[2] else None
    if length and length > limits.VALUE_BYTES:
        raise Invalid(f"the message is longer than the limit of {limits.VALUE_BYTES >> 20} MiB")
    return match[1] or "1", length


class Story:
    def __init__(self) -> None:
        self.runs: list[list[Json]] = []  # the steps, in runs that can still grow
        self.epochs: dict[str, Epoch] = {}  # of each peer that is a member now
        self.started: set[str] = set()  # peers with a state, if only that of a removed member
        self.messages: dict[str, Message] = {}

    def tell(self, term: str) -> None:
        pattern, example = FORMS.get(term[0], ("(?!)", ""))
        match = re.fullmatch(pattern, term[1:])
        if not match and example and ":" not in term[3:] and not term.isupper():
            raise Invalid(f"expected the form {example}; a peer is one small letter")
        if not match:
            raise Invalid(
                f"expected a term that starts with one of {', '.join(FORMS)} and a peer's small "
                f"letter, or the name of a script{suggest(term, NAMED)}"
            )
        if term[0] in "CDJU" and match[1] == match[2]:
            raise Invalid("the two peers must differ")
        verbs = {
            "C": self.connect,
            "D": self.disconnect,
            "J": self.join,
            "U": self.update,
            "S": self.send,
            "E": self.expect,
        }
        verbs[term[0]](match[1], match[2])

    def connect(self, adder: str, added: str) -> None:
        if added in self._company(adder):
            raise Invalid(f"{added} is already in the group")
        self._check_free(added)
        members = self._group(adder).members
        label = f"key package {len(self.runs)}"
        self._add("createKeyPackage", added, label=label)
        add = {"proposalType": "add", "keyPackage": label}
        self._commit(adder, (*members, added), byValue=[add], joiners=[added])

    def disconnect(self, remover: str, removed: str) -> None:
        self._check_together(remover, removed)
        rest = tuple(peer for peer in self._company(remover) if peer != removed)
        self._commit(remover, rest, byValue=[{"proposalType": "remove", "removed": removed}])
        # It is not handed its removal, which several servers refuse or crash on.
        del self.epochs[removed]

    def join(self, joiner: str, host: str) -> None:
        members = self._group(host).members
        again = joiner in members
        if not again:
            self._check_free(joiner)
        others = [peer for peer in members if peer not in (host, joiner)]
        self._advance(host, members if again else (*members, joiner))
        self._add("externalJoin", host, joiner=joiner, members=others, removePrior=again)

    def update(self, peer: str, committer: str) -> None:
        if not committer:
            self._commit(peer, self._group(peer).members)
            return
        self._check_together(committer, peer)
        label = f"update {len(self.runs)}"
        self._advance(committer, self._company(peer))
        self._add("updateProposal", peer, label=label)
        others = [member for member in self._company(peer) if member != committer]
        self._add("fullCommit", committer, byReference=[label], members=others)

    def send(self, sender: str, text: str) -> None:
        name, length = _message(text)
        length = 1 if length is None else length
        epoch = self._group(sender)
        label = f"message {name}" + (f" ({len(self.runs)})" if name in self.messages else "")
        self.messages[name] = Message(label, sender, length, epoch)
        self._add("protect", sender, plaintext={"start": name, "length": length}, label=label)

    def expect(self, reader: str, text: str) -> None:
        for item in [item for item in text.split(",") if item] or ["1"]:
            name, length = _message(item.removeprefix("!"))
            message = self.messages.get(name)
            if message is None:
                raise Invalid(f"message {name} has not been sent")
            if length not in (None, message.length):
                raise Invalid(f"message {name} was sent with length {message.length}")
            if reader == message.sender:
                raise Invalid(f"{reader} sent message {name}, and cannot decrypt its own")
            readable = not item.startswith("!")
            # A second delivery would be a replay, so each peer is handed a message once.
            if reader not in message.readable:
                message.readable[reader] = readable
                self._deliver(message, reader, readable)
            elif message.readable[reader] != readable:
                raise Invalid(f"{reader} is expected both to read message {name} and not to")

    def _deliver(self, message: Message, reader: str, readable: bool) -> None:
        step = {"action": "unprotect", "actor": reader, "ciphertext": message.label}
        if not readable:
            step["expect"] = "refuse"
        if reader in message.epoch.members and message.epoch.closing is not None:
            # No client has to keep the keys of a past epoch, so deliver before this one ended.
            message.epoch.closing.append(step)
            return
        if reader not in self.started:
            self._group(reader)  # an outsider needs a group of its own to try with
        self.runs.append([step])

    def _add(self, action: str, actor: str, **keys: object) -> None:
        self.runs.append([{"action": action, "actor": actor, **keys}])

    def _company(self, peer: str) -> tuple[str, ...]:
        return self.epochs[peer].members if peer in self.epochs else ()

    def _check_free(self, peer: str) -> None:
        if len(self._company(peer)) > 1:
            raise Invalid(f"{peer} is in another group, and a peer has only one")

    def _check_together(self, first: str, second: str) -> None:
        if second not in self._company(first):
            raise Invalid(f"{first} and {second} are not in a group together")

    def _group(self, peer: str) -> Epoch:
        """The peer's epoch, in a new group if it is in none."""
        if peer not in self.epochs:
            self._add("createGroup", peer)
            self.epochs[peer] = Epoch((peer,))
            self.started.add(peer)
        return self.epochs[peer]

    def _advance(self, peer: str, members: tuple[str, ...]) -> None:
        closing = self.epochs[peer].closing = []
        self.runs.append(closing)
        self.epochs.update(dict.fromkeys(members, Epoch(members)))
        self.started.update(members)

    def _commit(self, committer: str, members: tuple[str, ...], **keys: object) -> None:
        others = [
            peer for peer in self._company(committer) if peer != committer and peer in members
        ]
        self._advance(committer, members)
        self._add("fullCommit", committer, members=others, **keys)
