"""A server process that we started: its port, its log and its end."""

import os
import re
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from mls_driver.clients.spec import ClientSpec

TAIL_LINES = 20
TAIL_BYTES = 32_000
LINE_WIDTH = 300
GRACE = 2.0  # seconds between SIGTERM and SIGKILL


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
        log = self._log.fileno()
        end = os.pread(log, TAIL_BYTES, max(0, os.fstat(log).st_size - TAIL_BYTES))
        lines = _without_deep_stacks(end.decode(errors="replace").splitlines())
        return "\n".join(line[:LINE_WIDTH] for line in lines[-TAIL_LINES:])

    def stop(self) -> None:
        for number in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, number)
            self.ending(wait=GRACE)
        self._log.close()


def _without_deep_stacks(lines: list[str]) -> list[str]:
    """A long stack trace would push the line that says what happened out of the tail."""
    kept = []
    for indented, group in groupby(lines, key=lambda line: line[:1].isspace()):
        block = list(group)
        kept += [*block[:6], "    ...", *block[-4:]] if indented and len(block) > 11 else block
    return kept
