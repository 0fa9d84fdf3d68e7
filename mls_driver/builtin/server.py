"""The embedded client as a gRPC server."""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc

from mls_driver.builtin.service import Service
from mls_driver.errors import InputError
from mls_driver.interface import RPCS, SERVICE, CallError

MAX_MESSAGE = 256 << 20


def start_server(service: Service, host: str, port: int) -> tuple[grpc.Server, int]:
    """The running server and its port. Port 0 picks a free one."""
    lock = threading.Lock()  # a call is CPU-bound Python, so finer locks would gain nothing

    def handler(name: str) -> "grpc.RpcMethodHandler[Any, Any]":
        def handle(request: Any, context: grpc.ServicerContext) -> Any:
            try:
                with lock:
                    return service.call(name, request)
            except CallError as error:
                context.abort(grpc.StatusCode[error.code], error.text[:2000])

        rpc = RPCS[name]
        return grpc.unary_unary_rpc_method_handler(
            handle, rpc.request.FromString, rpc.response.SerializeToString
        )

    server = grpc.server(
        ThreadPoolExecutor(max_workers=2),
        [grpc.method_handlers_generic_handler(SERVICE, {name: handler(name) for name in RPCS})],
        # Without so_reuseport off, a second server would silently share the port.
        options=[("grpc.max_receive_message_length", MAX_MESSAGE), ("grpc.so_reuseport", 0)],
    )
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    try:
        port = server.add_insecure_port(address)
    except RuntimeError:
        raise InputError(
            f"cannot listen on {address}: it is in use, or not this machine's"
        ) from None
    server.start()
    return server, port
