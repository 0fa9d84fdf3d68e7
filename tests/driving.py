"""What the tests of the engine share: small script files, servers, and reading a transcript."""

import json
import os
import shlex
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from mls_driver.clients.process import free_port

ROOT = Path(__file__).parent.parent
UNRULY = [sys.executable, str(ROOT / "tests/clients/unruly_server.py")]
DRIVER = [sys.executable, "-m", "mls_driver"]
ONE_CELL = ["--suite", "1", "--handshake", "public"]


def group(*members):
    """A script in which alice makes a group with these members."""
    return [{"action": "createGroup", "actor": "alice", "members": list(members)}]


def write_scripts(path, **scripts):
    path.write_text(json.dumps({"scripts": scripts}))
    return path


def records(text, kind=None):
    every = [json.loads(line) for line in text.splitlines()]
    return [record for record in every if kind in (None, record["type"])]


def results(text):
    """The results of each script, by its name."""
    found = {}
    for run, result in zip(records(text, "run"), records(text, "result"), strict=True):
        found.setdefault(run["script"], []).append(result)
    return found


def verdicts(text):
    return {name: [r["verdict"] for r in found] for name, found in results(text).items()}


def launch(label, *options):
    return ["--launch", f"{label}={shlex.join([*UNRULY, '{port}', *map(str, options)])}"]


@contextmanager
def unruly(*options, port=None):
    """The address and the process of a server that the driver did not launch."""
    port = port or free_port()
    process = subprocess.Popen([*UNRULY, str(port), *map(str, options)], stderr=subprocess.DEVNULL)
    try:
        yield f"127.0.0.1:{port}", process
    finally:
        process.kill()
        process.wait()


def pids(path):
    return [int(pid) for pid in path.read_text().split()] if path.exists() else []


def alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
