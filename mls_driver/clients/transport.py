"""A gRPC call in two halves, so that one thread can have several in flight.

grpcio's own way, `future`, hands each reply over from a second thread, and costs twice the CPU of
a blocking call. The layer under both starts a call and collects it on one thread, for half the CPU
when calls go out together. That layer is not public. If a grpcio lacks it, a call is made when its
reply is asked for.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import grpc

from mls_driver.clients.polling import start_grpc

start_grpc()  # before the first server is launched

_core: Any = getattr(getattr(grpc, "_cython", None), "cygrpc", None)
_CODE_NAMES = {code.value[0]: code.name for code in grpc.StatusCode}
_READY = grpc.ChannelConnectivity.READY.value[0]


class Status(NamedTuple):
    code: str
    text: str = ""
    reply: bytes | None = None


_CLOSED = Status("UNAVAILABLE", "the connection was closed")


def start_call(channel: Any, method: str, request: bytes, timeout: float) -> Callable[[], Status]:
    """Sends the request. The function returned waits for the reply, and must be called once."""
    try:
        operations = (
            _core.ReceiveMessageOperation(0),
            _core.ReceiveStatusOnClientOperation(0),
            _core.ReceiveInitialMetadataOperation(0),
            _core.SendInitialMetadataOperation(None, 0),
            _core.SendMessageOperation(request, 0),
            _core.SendCloseFromClientOperation(0),
        )
        call = channel._channel.segregated_call(
            _core.PropagationConstants.GRPC_PROPAGATE_DEFAULTS,
            method.encode(),
            None,  # the host
            time.time() + timeout,
            None,  # metadata
            None,  # credentials
            ((operations, None),),
        )
    except ValueError:
        return lambda: _CLOSED
    except (AttributeError, TypeError):
        return partial(_blocking_call, channel, method, request, timeout)
    return partial(_collect, call)


def _collect(call: Any) -> Status:
    message, status, *_ = call.next_event().batch_operations
    return Status(_CODE_NAMES.get(status.code(), "UNKNOWN"), status.details(), message.message())


def _blocking_call(channel: Any, method: str, request: bytes, timeout: float) -> Status:
    try:
        return Status("OK", reply=channel.unary_unary(method)(request, timeout=timeout))
    except grpc.RpcError as error:
        return Status(error.code().name, error.details() or "")
    except ValueError:
        return _CLOSED


def is_connected(channel: Any) -> bool:
    """The public way to ask, `subscribe`, answers late and from a thread of its own."""
    try:
        return bool(channel._channel.check_connectivity_state(False) == _READY)
    except ValueError:  # closed
        return False
    except (AttributeError, TypeError):  # this grpcio has no such private call
        return True
