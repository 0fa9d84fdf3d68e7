"""One gRPC connection, and the meaning of each way in which a call on it fails."""

import ipaddress
import re
from typing import Any

import grpc
from google.protobuf.message import DecodeError, Message

from mls_driver.clients.base import Reply
from mls_driver.clients.profiles import Profile
from mls_driver.clients.transport import is_connected, start_call
from mls_driver.interface import RPCS, SERVICE, CallError

MAX_MESSAGE = 64 * 2**20
MAX_ERROR_TEXT = 2000

# After these, nobody knows what state the server is in, or whether it is the same server.
LOST = ("UNAVAILABLE", "DEADLINE_EXCEEDED")
_NEVER_A_REFUSAL = (*LOST, "CANCELLED", "RESOURCE_EXHAUSTED", "DATA_LOSS")
DEFAULT_LIMIT = 4 * 2**20  # on what a gRPC server receives, unless it is told otherwise
_OVER_A_LIMIT = ("RESOURCE_EXHAUSTED", "OUT_OF_RANGE")  # tonic answers the second

# gRPC reports trouble below the application with the codes that servers use for refusals, so only
# the text tells them apart. A refusal may hold any word, so these are gRPC's own whole openings.
# The last line is what the C++, Java and Python libraries answer when a handler dies of an
# exception that it did not catch.
_NOT_THE_APPLICATION = re.compile(
    r"Stream removed|Received RST_STREAM|RST_STREAM \(|GOAWAY received|Socket closed$"
    r"|Received http2 header with status|Failed parsing HTTP/2|No status received|Missing :status"
    r"|Invalid content-type|Unexpected error decompressing data for algorithm"
    r"|Unexpected error in RPC handling|Application error processing RPC|Exception calling app"
)


class Channel:
    def __init__(self, address: str) -> None:
        options = {
            "grpc.max_receive_message_length": MAX_MESSAGE,
            "grpc.max_metadata_size": 2**20,  # an error's text may hold a stack trace
            "grpc.enable_http_proxy": int(not _is_loopback(address)),
            "grpc.enable_retries": 0,  # no RPC of the interface is safe to repeat
            "grpc.use_local_subchannel_pool": 1,
            "grpc.service_config_disable_resolution": 1,
            "grpc.initial_reconnect_backoff_ms": 100,
            "grpc.max_reconnect_backoff_ms": 100,
        }
        self._channel = grpc.insecure_channel(f"dns:///{address}", list(options.items()))

    def call(self, rpc: str, request: Message, timeout: float, profile: Profile) -> Any:
        """The response, or a CallError."""
        return self.start(rpc, request, timeout, profile)()

    def start(self, rpc: str, request: Message, timeout: float, profile: Profile) -> Reply:
        sent = request.SerializeToString()
        collect, size = start_call(self._channel, f"/{SERVICE}/{rpc}", sent, timeout), len(sent)

        def reply() -> Any:
            code, text, data = collect()
            if code != "OK":
                raise _oversized(code, text, size) or _classify(rpc, code, text, timeout, profile)
            try:
                return RPCS[rpc].response.FromString(data)
            except (DecodeError, TypeError):
                expected = RPCS[rpc].response.__name__
                raise CallError("broken", "INTERNAL", f"the reply is not a {expected}") from None

        return reply

    def connected(self) -> bool:
        """Whether the connection still stands.

        gRPC reconnects silently, and a restarted server's "unknown id" would pass for a refusal.
        """
        return is_connected(self._channel)

    def close(self) -> None:
        """Also ends the calls in flight."""
        self._channel.close()


def _oversized(code: str, text: str, size: int) -> CallError | None:
    if code == "RESOURCE_EXHAUSTED" and str(MAX_MESSAGE) in text:
        reason = f"the reply is over the driver's limit of {MAX_MESSAGE >> 20} MiB"
    elif code in _OVER_A_LIMIT and size > DEFAULT_LIMIT:
        reason = (
            f"the request has {size:,} bytes, and by default a gRPC server takes 4 MiB. Raise "
            "the server's limit, or use a smaller group or message"
        )
    else:
        return None
    return CallError("oversized", code, reason)


def _classify(rpc: str, code: str, text: str, timeout: float, profile: Profile) -> CallError:
    text = text[:MAX_ERROR_TEXT]
    if code == "DEADLINE_EXCEEDED":
        return CallError("broken", code, f"no answer within {timeout:g} s")
    below = bool(_NOT_THE_APPLICATION.match(text)) or (code == "UNKNOWN" and not text)
    # A profile may know a panic as "unsupported", but an HTTP 404 also arrives as UNIMPLEMENTED.
    foreign = code in LOST or (below and code == "UNIMPLEMENTED")
    if not foreign and profile.says_unsupported(rpc, code, text):
        return CallError("unsupported", code, text)
    return CallError("broken" if below or code in _NEVER_A_REFUSAL else "refused", code, text)


def _is_loopback(address: str) -> bool:
    host = address.rpartition(":")[0].strip("[]")
    try:
        ip = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return ip.is_loopback or ip.is_unspecified
