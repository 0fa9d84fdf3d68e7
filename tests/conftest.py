import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder with the working group's configs and vectors."""
    place = os.environ.get("MLS_INTEROP_DATA")
    if not place:
        pytest.skip("MLS_INTEROP_DATA does not name the working group's configs and vectors")
    return Path(place).resolve()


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
