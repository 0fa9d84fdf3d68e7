"""Servers for a benchmark, each given as a launch command or as an address."""

import os
import shlex
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import Self

from mls_driver.clients.process import free_port

START_SECONDS = 60


def is_command(server: str) -> bool:
    return "{port}" in server


class Servers:
    """Launched afresh for each measurement, so that neither tool inherits the other's warm-up."""

    def __init__(self, servers: Sequence[str]) -> None:
        self._servers = servers
        self._processes: list[subprocess.Popen[bytes]] = []
        self.addresses: list[str] = []
        self.cpu = 0.0  # of the launched ones, known once they have been stopped

    def __enter__(self) -> Self:
        try:
            self.addresses = [self._launch(s) if is_command(s) else s for s in self._servers]
            for address in self.addresses:
                _wait_for(address)  # the Go runner would wait for an absent server for ever
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        for process in self._processes:
            os.killpg(process.pid, signal.SIGKILL)
            _, process.returncode, usage = os.wait4(process.pid, 0)
            self.cpu += usage.ru_utime + usage.ru_stime

    def _launch(self, command: str) -> str:
        port = free_port()
        words = shlex.split(command.replace("{port}", str(port)))
        silent = subprocess.DEVNULL
        self._processes.append(
            subprocess.Popen(words, stdout=silent, stderr=silent, start_new_session=True)
        )
        return f"127.0.0.1:{port}"


def _wait_for(address: str) -> None:
    host, _, port = address.rpartition(":")
    deadline = time.monotonic() + START_SECONDS
    while True:
        try:
            socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
            return
        except OSError as error:
            if time.monotonic() > deadline:
                sys.exit(f"no server at {address}: {error}")
            time.sleep(0.05)
