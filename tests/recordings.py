"""Real transcripts for the tests of the views, and edits to them."""

import json
from pathlib import Path

from mls_driver.cli import report
from mls_driver.transcript.reader import open_transcript

STORED = Path(__file__).parent / "transcript" / "format-1.jsonl"
STORED_FAULTS = STORED.with_name("format-1-faults.jsonl")


def step(action, actor=None, **keys):
    return {"action": action, **({"actor": actor} if actor else {}), **keys}


def add(index):
    return {"proposalType": "add", "keyPackage": index}


def remove(actor):
    return {"proposalType": "remove", "removed": actor}


def story(removed="ben", plaintext="hello", force_path=False, adds=(1, 2, 3)):
    """Ana adds three members, and removes one while Cat updates."""
    stayers = [name for name in ("ben", "cat", "dan") if name != removed]
    return [
        step("createGroup", "ana"),
        step("createKeyPackage", "ben"),
        step("createKeyPackage", "cat"),
        step("createKeyPackage", "dan"),
        step("commit", "ana", byValue=[add(i) for i in adds], forcePath=force_path),
        step("handlePendingCommit", "ana"),
        step("joinGroup", "ben", welcome=4),
        step("joinGroup", "cat", welcome=4),
        step("joinGroup", "dan", welcome=4),
        step("updateProposal", "cat"),
        step("removeProposal", "ana", removed=removed),
        step("installExternalPSK", clients=["ana", "ben", "cat", "dan"]),
        step("externalPSKProposal", "cat", pskID=11),
        step("fullCommit", "ana", byReference=[9, 10, 12], members=stayers),
        step("protect", "cat", plaintext=plaintext),
        step("unprotect", "ana", ciphertext=14),
        step("groupInfo", "cat"),
    ]


def record(cli, folder, steps, *options, seed=1):
    """Runs the script on suite 1, and returns the path of its transcript."""
    folder.mkdir(exist_ok=True)
    script, output = folder / "demo.json", folder / "transcript.jsonl"
    script.write_text(json.dumps({"scripts": {"story": steps}}))
    done = cli("run", script, "--suite", 1, "--seed", seed, "-o", output, *options)
    assert done.returncode in (0, 1), done.stderr
    return output


def write_report(form, path, *transcripts):
    """Runs `mls-driver report` in this process, which saves starting one."""
    report.command.main([*map(str, transcripts), f"--{form}", str(path)], standalone_mode=False)
    return path


def load(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def save(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def runs(path):
    with open_transcript(path) as transcript:
        return list(transcript.runs())


def places(value, path=()):
    """The path to each value inside a JSON value."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, key)
            yield from places(item, (*path, key))


def changed(value, path, change):
    """A copy with `change` applied at `path`."""
    if not path:
        return change(value)
    copy = value.copy()
    copy[path[0]] = changed(value[path[0]], path[1:], change)
    return copy


ODD_VALUES = (None, True, -1, 2**70, 1.5, "", "zz", "00", "\ud800", [], [[]], [None], {}, {"": 0})
