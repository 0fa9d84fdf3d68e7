import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests import outside_data


@pytest.fixture(scope="session")
def data():
    """The folder with the working group's configs and vectors."""
    if place := os.environ.get("MLS_INTEROP_DATA"):
        return Path(place).resolve()
    if not outside_data.FOLDER.is_dir():
        pytest.skip("this needs the working group's data, which `make data` gets")
    return outside_data.FOLDER


@pytest.fixture(scope="session")
def cases(data):
    """Further inputs, which are neither ours nor among the working group's data."""
    if not (data / "cases").is_dir():
        pytest.skip("this needs a folder `cases` in MLS_INTEROP_DATA, which is not public")
    return data / "cases"


@pytest.fixture(scope="session")
def go_output():
    """Our recording of the Go runner: mlspp on welcome_join.json, suite 1, public handshakes."""
    return Path(__file__).parent / "samples" / "go-runner-output.json"


@pytest.fixture(scope="session")
def cli():
    """Runs mls-driver as a real process, and checks that it shows no traceback."""

    def run(*args, **options):
        command = [sys.executable, "-m", "mls_driver", *map(str, args)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
        assert "Traceback (most recent" not in done.stderr, done.stderr
        return done

    return run


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail a test that would be skipped.")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
    return report


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and so would the drivers that the tests interrupt.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
