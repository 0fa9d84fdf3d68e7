"""How many cases each client met under each section of RFC 9420, and how they ended."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from mls_driver.transcript.findings import parts
from mls_driver.transcript.records import FAILING, Record

TITLES = {
    "2": "Encoding",
    "3": "Protocol overview",
    "4": "Ratchet tree concepts",
    "5": "Cryptographic objects",
    "6": "Message framing",
    "7": "Ratchet tree operations",
    "8": "Key schedule",
    "9": "Secret tree",
    "10": "Key packages",
    "11": "Group creation",
    "12.1": "Proposals",
    "12.2": "Proposal list validation",
    "12.3": "Applying a proposal list",
    "12.4": "Commit",
    "12.4.3": "Adding members",
    "13": "Extensibility",
    "14": "Sequencing of state changes",
    "15": "Application messages",
    "16": "Security considerations",
    "17": "IANA considerations",
}


def heading(section: str) -> str:
    """The entry of `TITLES` that a section falls under, or else its first number."""
    numbers = section.split(".")
    wider = (".".join(numbers[:depth]) for depth in range(len(numbers), 0, -1))
    return next((candidate for candidate in wider if candidate in TITLES), numbers[0])


class SectionCoverage:
    """Takes the records of a job, or of its shards.

    A run counts under its script's section, which `test` records. A failure counts under the
    section of the rule that was broken, and only against the client that it is about.
    """

    def __init__(self) -> None:
        self._counts: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))

    def add_result(self, run: Record, result: Record) -> None:
        for part in parts(result):
            label = part.get("blame") or part.get("client")
            broken = part.get("section") if part["verdict"] in FAILING else None
            for client in [label] if label else set(run["actors"].values()):
                self._count(client, broken or run.get("section"), part["verdict"])

    def add_fault(self, record: Record) -> None:
        self._count(record["client"], record.get("section"), record["verdict"])

    def of(self, label: str) -> Mapping[str, Counter[str]]:
        """The count of each verdict by heading, in the RFC's order."""
        return dict(sorted(self._counts[label].items(), key=lambda item: _order(item[0])))

    def _count(self, label: str, section: str | None, verdict: str) -> None:
        if section:
            self._counts[label][heading(section)][verdict] += 1


def _order(section: str) -> list[str]:
    return [number.zfill(3) for number in section.split(".")]
