"""Which clients of several transcripts are one client, and what a report calls it."""

import re

from mls_driver.transcript.records import Record

_LABEL_FIELDS = ("blame", "client", "sender", "receiver")
_ADDRESS = re.compile(r".+:\d{2,5}")
_PORT = re.compile(r"(?<![\d.])\d{4,5}(?![\d.])")


class Labels(dict[str, str]):
    """The report's label for each label of one transcript. It adds new clients to `clients`.

    One label is one client, unless the transcripts show that it named two implementations. A
    server that has a new address in each shard is still one client, even if the port is in its name
    or the address is its label.
    """

    def __init__(self, clients: dict[str, Record], header: Record) -> None:
        self._clients, self._header = clients, header
        # Those that keep their labels go first, so that no other takes their place.
        for label in sorted(header["clients"], key=lambda label: label not in clients):
            self[label] = self._place(label)

    def __missing__(self, label: str) -> str:
        """The Go runner's output names its clients only as its runs are read."""
        self[label] = self._place(label)
        return self[label]

    def applied(self, record: Record) -> Record:
        """A run, a result, a fault record or an incident, with the report's labels."""
        changes: Record = {key: self[record[key]] for key in _LABEL_FIELDS if record.get(key)}
        if record.get("blame") == "":
            changes["blame"] = None
        if "actors" in record:
            changes["actors"] = {actor: self[label] for actor, label in record["actors"].items()}
        if "others" in record:
            changes["others"] = [self.applied(other) for other in record["others"]]
        return record | changes

    def _place(self, label: str) -> str:
        entry = self._header["clients"].get(label, {})
        chosen = self._earlier(label, entry) or self._unused(label, entry)
        if not self._clients.get(chosen, {}).get("name"):  # an absent client has no name
            self._clients[chosen] = entry
        return chosen

    def _earlier(self, label: str, entry: Record) -> str | None:
        """The client of an earlier transcript that this one is."""
        alike = [label, f"{label} ({entry.get('name')})"]
        if _ADDRESS.fullmatch(label):
            alike += filter(_ADDRESS.fullmatch, self._clients)
        elif label == entry.get("name"):  # as in the Go runner's output
            alike += [other for other in self._clients if _portless(other) == _portless(label)]
        for other in alike:
            free = other in self._clients and other not in self.values()
            if free and _same_implementation(self._clients[other], entry):
                return other
        return None

    def _unused(self, label: str, entry: Record) -> str:
        while label in self._clients:
            label = f"{label} ({entry.get('name')})"
        return label


def _same_implementation(one: Record, other: Record) -> bool:
    if not one.get("name") or not other.get("name"):
        return True
    if one.get("launch") and one["launch"] == other.get("launch"):
        return True
    return _portless(one["name"]) == _portless(other["name"])


def _portless(text: str) -> str:
    return _PORT.sub("", text)
