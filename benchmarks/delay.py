"""A TCP proxy on loopback that adds a round-trip delay without limiting throughput."""

import queue
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress


def delayed(address: str, round_trip: float) -> str:
    """The address of a proxy to `address`, which lasts as long as this process."""
    host, _, port = address.rpartition(":")
    listener = socket.create_server(("127.0.0.1", 0))

    def accept() -> None:
        while True:
            near, _ = listener.accept()
            far = socket.create_connection((host.strip("[]"), int(port)))
            _forward(near, far, round_trip / 2)
            _forward(far, near, round_trip / 2)

    _background(accept)
    return f"127.0.0.1:{listener.getsockname()[1]}"


def _forward(source: socket.socket, target: socket.socket, delay: float) -> None:
    target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    in_flight: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def read() -> None:
        with suppress(OSError):
            while data := source.recv(1 << 18):
                in_flight.put((time.monotonic() + delay, data))
        in_flight.put((0, b""))

    def write() -> None:
        with suppress(OSError):
            while (packet := in_flight.get())[1]:
                time.sleep(max(0, packet[0] - time.monotonic()))
                target.sendall(packet[1])
            target.shutdown(socket.SHUT_WR)

    _background(read)
    _background(write)


def _background(work: Callable[[], None]) -> None:
    threading.Thread(target=work, daemon=True).start()
