"""A server process that we started: its port, its log and its end."""

import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from mls_driver.clients.spec import ClientSpec

TAIL_LINES = 20
TAIL_BYTES = 32_000
LINE_WIDTH = 300
GRACE = 2.0  # seconds between SIGTERM and SIGKILL

# Outlives the driver, however that ends, by the time that it takes to see its input close.
_GUARD = """
import os, signal, sys
sys.stdin.read()
try:
    if hasattr(os, "killpg"):
        os.killpg(int(sys.argv[1]), signal.SIGKILL)
    else:
        os.kill(int(sys.argv[1]), signal.SIGTERM)
except OSError:
    pass
"""


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port: int = probe.getsockname()[1]
        return port


class Process:
    def __init__(self, spec: ClientSpec, logs: Path | None) -> None:
        """Raises OSError if the command cannot be run."""
        self.port = free_port()
        name = re.sub(r"[^\w.-]", "_", spec.label) + f"-{self.port}.log"
        self._log = (logs / name).open("a+b") if logs else tempfile.TemporaryFile("a+b")  # noqa: SIM115
        try:
            # In a group of its own, so that stopping a wrapper script stops its children too.
            self._child = subprocess.Popen(
                spec.command(self.port),
                cwd=spec.directory or None,
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError:
            self._log.close()
            raise
        self._guard = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _GUARD, str(self._child.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def ending(self, wait: float = 0) -> str:
        """How the process ended, or nothing if it still runs after `wait` seconds."""
        try:
            status = self._child.wait(wait)
        except subprocess.TimeoutExpired:
            return ""
        if status < 0:
            return f"the server died of signal {-status} ({signal.strsignal(-status)})"
        return f"the server exited with status {status}"

    def tail(self) -> str:
        if self._log.closed:
            return ""
        # The server only appends, so moving the position that it shares with us does no harm.
        self._log.seek(max(0, os.fstat(self._log.fileno()).st_size - TAIL_BYTES))
        end = self._log.read(TAIL_BYTES)
        lines = _without_deep_stacks(end.decode(errors="replace").splitlines())
        return "\n".join(line[:LINE_WIDTH] for line in lines[-TAIL_LINES:])

    def kill(self) -> None:
        self._signal("SIGKILL")

    def stop(self) -> None:
        for name in ("SIGTERM", "SIGKILL"):
            self._signal(name)
            self.ending(wait=GRACE)
        self._guard.kill()
        self._guard.communicate()
        self._log.close()

    def _signal(self, name: str) -> None:
        with suppress(ProcessLookupError, PermissionError):
            if hasattr(os, "killpg"):
                os.killpg(self._child.pid, getattr(signal, name))
            else:
                self._child.terminate()


def _without_deep_stacks(lines: list[str]) -> list[str]:
    """A long stack trace would push the line that says what happened out of the tail."""
    kept = []
    for indented, group in groupby(lines, key=lambda line: line[:1].isspace()):
        block = list(group)
        kept += [*block[:6], "    ...", *block[-4:]] if indented and len(block) > 11 else block
    return kept
