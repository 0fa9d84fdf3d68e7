"""`mls-driver serve`."""

import click


@click.command("serve")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=50051,
    show_default=True,
    help="0 picks a free port.",
)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. Calls are neither encrypted nor authenticated.",
)
def command(port: int, host: str) -> None:
    """Serve the embedded client over gRPC."""
    import os
    import signal
    import time

    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # gRPC would log a failure that we report

    from mls_driver.builtin.server import start_server
    from mls_driver.builtin.service import Service
    from mls_driver.mls.environment import Environment
    from mls_driver.mls.suites import ALL_SUITES

    env = Environment(os.urandom, lambda: int(time.time()), dated=True, suites=ALL_SUITES)
    server, port = start_server(Service(env), host, port)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: server.stop(grace=1))
    click.echo(f"listening on {host}:{port}", err=True)
    server.wait_for_termination()
