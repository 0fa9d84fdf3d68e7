"""How the user names a client: `builtin`, `builtin:BUG`, `HOST:PORT` or a command to launch."""

import ipaddress
import re
import shlex
from dataclasses import dataclass

from mls_driver.errors import InputError

BUILTIN = "builtin"
PORT = "{port}"
DEFAULT_TIMEOUT = 60.0  # seconds, for each RPC
_ADDRESS = re.compile(r"(?P<host>[A-Za-z0-9_.-]+|\[[0-9A-Fa-f:.]+\]|):(?P<port>[0-9]{1,5})")
# A label appears in pins and in baseline keys, where these characters have a meaning.
_LABEL = re.compile(r"[^\s=,/*]+")


@dataclass(frozen=True)
class ClientSpec:
    """Exactly one of `spec` and `launch` is set."""

    label: str
    spec: str = ""
    launch: str = ""
    optional: bool = False
    directory: str = ""  # where `launch` runs; the current directory if empty

    def __post_init__(self) -> None:
        if self.launch:
            self.command(0)
        elif not self.builtin:
            self.address()
        if not _LABEL.fullmatch(self.label) or not self.label.isprintable():
            raise InputError(f"client label {self.label!r}: use no spaces and none of = , / *")

    @property
    def builtin(self) -> bool:
        return self.spec.partition(":")[0] == BUILTIN

    @property
    def is_remote(self) -> bool:
        """Whether its address may be another machine's."""
        if self.launch or self.builtin:
            return False
        host = self.address().rpartition(":")[0].strip("[]")
        try:
            return not ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host != "localhost"

    def address(self) -> str:
        match = _ADDRESS.fullmatch(self.spec)
        if not match or not 0 < int(match["port"]) < 2**16:
            raise InputError(
                f"client {self.spec!r}: expected builtin, builtin:BUG or HOST:PORT, "
                "such as localhost:50051"
            )
        return f"{match['host'].lower() or 'localhost'}:{int(match['port'])}"

    def command(self, port: int) -> list[str]:
        if PORT not in self.launch:
            raise InputError(
                f"client {self.label}: put {PORT} in the command, where the server takes its port"
            )
        try:
            return [word.replace(PORT, str(port)) for word in shlex.split(self.launch)]
        except ValueError as error:
            raise InputError(f"client {self.label}: {error} in {self.launch!r}") from None
