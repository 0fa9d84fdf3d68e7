"""Has gRPC read each reply on the thread that waits for it, and not hand it over from another.

That saves over a third of the CPU of a call. It is a setting of the whole process, so only a
process that is all ours asks for it, and the Python API does not.
"""

import os

_VARIABLE = "GRPC_EXPERIMENTS"
_LAST_CHECKED = (1, 86)  # a later grpcio may have dropped the setting, and would log that

_wanted = False


def prefer_direct_polling() -> None:
    """Call this before anything imports gRPC. It does not import gRPC itself."""
    global _wanted
    _wanted = True


def start_grpc() -> None:
    """gRPC reads the variable once, as it starts. A launched server must not inherit it."""
    import grpc

    version = tuple(int(part) for part in grpc.__version__.split(".")[:2])
    if not _wanted or _VARIABLE in os.environ or version > _LAST_CHECKED:
        return
    os.environ[_VARIABLE] = "-event_engine_client"
    try:
        grpc.insecure_channel("localhost:0").close()  # it makes no connection
    finally:
        del os.environ[_VARIABLE]
