"""The embedded client over gRPC, except that certain identities make it misbehave.

Usage: unruly_server.py PORT [--name NAME] [--suites 1,2] [--pids FILE] [--dead] [--refuse]
"""

import argparse
import itertools
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from mls_driver.builtin.service import NAME, Service
from mls_driver.interface import RPCS, SERVICE, CallError, pb
from mls_driver.mls.environment import Environment

parser = argparse.ArgumentParser()
parser.add_argument("port", type=int)
parser.add_argument("--name", default=NAME, help="chooses the profile")
parser.add_argument("--suites", default="1")
parser.add_argument("--pids", help="a file to which each start adds its process id")
parser.add_argument("--dead", action="store_true", help="answer nothing but Name and the suites")
parser.add_argument("--refuse", action="store_true", help="refuse all but Name and the suites")
parser.add_argument("--serial", action="store_true", help="die if two calls overlap")
parser.add_argument("--once", help="`flaky` and `collide` act if this file is missing, and make it")
parser.add_argument("--flip", help="`fickle` is refused until this file exists, then now and then")
parser.add_argument("--no-tree", action="store_true", help="a commit gives its joiners no tree")
parser.add_argument("--no-forced-path", action="store_true", help="ignore force_path")
parser.add_argument("--terse", action="store_true", help="refuse a message with long padding")
args = parser.parse_args()

service = Service(Environment(os.urandom, lambda: int(time.time())), args.name)
service_lock = threading.Lock()
in_call = threading.Lock()
twins = threading.Barrier(2)
fickle_calls = itertools.count(1) if args.flip and os.path.exists(args.flip) else None
meeting = threading.Barrier(2)


def crash():
    print(
        "\x1b[31mpanic: out of cheese",
        *["  at a frame"] * 50,
        sep="\n",
        file=sys.stderr,
        flush=True,
    )
    os._exit(3)


def twin_key_package():
    """Two callers get one id, which stands for the KeyPackage of only one of them."""
    twins.wait()
    with service_lock:
        request = pb.CreateKeyPackageRequest(cipher_suite=1, identity=b"twin")
        reply = service.call("CreateKeyPackage", request)
        if os.path.exists(args.once):
            reply.transaction_id = int(Path(args.once).read_text())
        Path(args.once).write_text(str(reply.transaction_id))
    return reply.SerializeToString()


def misbehave(identity, context):
    """The reply's bytes, or None to answer properly."""
    match identity:
        case b"crash":
            time.sleep(0.05)  # lets other runs get under way
            crash()
        case b"flaky" if not os.path.exists(args.once):
            open(args.once, "w").close()
            time.sleep(0.05)
            crash()
        case b"collide" if not os.path.exists(args.once):
            open(args.once, "w").close()
            time.sleep(0.2)  # the one before may be in flight beside it
            service.store._last -= 1  # its key package takes the id of the one before
        case b"twin" if not os.path.exists(args.once):
            return twin_key_package()
        case b"fickle" if fickle_calls is None or next(fickle_calls) % 5 == 0:
            open(args.flip, "w").close()
            context.abort(grpc.StatusCode.INTERNAL, "not this time, thank you")
        case b"hang":
            time.sleep(3600)
        case b"dawdle":
            time.sleep(0.2)
        case b"meet1" | b"meet2":  # neither is answered until the other has been asked for
            meeting.wait(timeout=30)
        case b"garbage":
            return b"\xff\xff\xff not protobuf"
        case b"huge":
            return pb.CreateKeyPackageResponse(key_package=bytes(65 << 20)).SerializeToString()
        case b"empty":
            return b""
        case b"poison":
            args.dead = True
            context.cancel()
        case b"reset":
            context.cancel()
        case b"raise":
            raise RuntimeError("uncaught")
        case b"lacking":
            context.abort(grpc.StatusCode.UNIMPLEMENTED, "not written yet")
        case b"refuse":
            context.abort(grpc.StatusCode.INTERNAL, "no, thank you")
    return None


def served(name, request):
    if name == "Unprotect" and args.terse and len(request.ciphertext) > 10_000:
        raise CallError("refused", "INTERNAL", "far too long")
    if name != "Commit":
        return service.call(name, request)
    request.force_path &= not args.no_forced_path
    request.external_tree |= args.no_tree
    response = service.call(name, request)
    if args.no_tree:
        response.ratchet_tree = b""
    return response


def answer(name, request, context):
    if name == "SupportedCiphersuites":
        suites = map(int, args.suites.split(","))
        return pb.SupportedCiphersuitesResponse(ciphersuites=suites).SerializeToString()
    if name != "Name" and args.dead:
        context.cancel()
    if name != "Name" and args.refuse:
        context.abort(grpc.StatusCode.INTERNAL, "the database is gone")
    if name == "CreateKeyPackage" and (reply := misbehave(request.identity, context)) is not None:
        return reply
    try:
        with service_lock:
            return served(name, request).SerializeToString()
    except CallError as error:
        context.abort(grpc.StatusCode[error.code], error.text)


def handler(name):
    def handle(request, context):
        if not args.serial:
            return answer(name, request, context)
        if not in_call.acquire(blocking=False):
            crash()
        try:
            time.sleep(0.002)
            return answer(name, request, context)
        finally:
            in_call.release()

    return grpc.unary_unary_rpc_method_handler(handle, RPCS[name].request.FromString)


if args.pids:
    with open(args.pids, "a") as file:
        print(os.getpid(), file=file)
handlers = grpc.method_handlers_generic_handler(SERVICE, {name: handler(name) for name in RPCS})
server = grpc.server(ThreadPoolExecutor(32), [handlers])
server.add_insecure_port(f"127.0.0.1:{args.port}")
server.start()
server.wait_for_termination()
