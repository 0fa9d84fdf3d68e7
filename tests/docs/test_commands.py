"""Runs the commands and the Python examples of the manual.

The commands of one page run in order, in one empty folder. They are the lines of each `sh` block
that start with one of our programs, and the `$` line of each `console` block. The other lines of a
`console` block have to be in the output, where `...` stands for any text.

- A `json` block that follows the words "Save this as `NAME`:" is written to that file first.
- `./server` serves the embedded client, and so does each `localhost:PORT`.
- A command has to exit with 0, unless it names a planted bug or its comment says "exits with 1".
- A command that is a whole job runs on a few of its cases, which `narrowed` chooses.
"""

import ast
import functools
import inspect
import os
import re
import shlex
import subprocess
import sys
from random import Random

import pytest

import mls_driver
from mls_driver.builtin.server import start_server
from mls_driver.builtin.service import Service
from mls_driver.faults.catalogue import paths
from mls_driver.mls.environment import Environment
from tests.docs.test_pages import PAGES
from tests.driving import DRIVER, ROOT

PROGRAMS = {
    "mls-driver": DRIVER,
    "mls-test-runner": [sys.executable, "-c", "import mls_driver.cli.test_runner as m; m.main()"],
}
BLOCK = re.compile(
    r"(?:Save\s+this\s+as\s+`([^`]+)`:\s+)?^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE
)
# No option exports a part of the tour, so this program is the driver with a tour of one walk.
SHORT_TOUR = """
from mls_driver.cli.main import main
from mls_driver.explore import recording
first = next(iter(recording.walks()))
recording.walks = lambda: [first]
main()
"""


def narrowed(words):
    """The command line to run for these words of the manual."""
    program, command, *rest = words
    given = set(rest)
    start = PROGRAMS[program]
    more = []
    if command == "vectors" and "--tour" in given:
        start = [sys.executable, "-c", SHORT_TOUR]
    elif command == "fuzz" and "--seconds" in given:
        more = ["--runs", "2"]
    elif command == "faults" and "--fault" not in given:
        more = ["--fault", "remove-blank-leaf"]
    elif command == "test" and any("tour" in word for word in rest):
        more = ["--shard", "1/200"]
    elif command in ("test", "compare") and "--script" not in given:
        more = ["--script", "basic/hello", "--suite", "1"]
    elif command == "run" and not given & {"-e", "config.json", "--expect", "-o"}:
        more = ["--shard", "1/1000"]
    return [*start, command, *rest, *more]


def blocks(page):
    return BLOCK.findall(page.read_text("utf-8"))


def commands(language, text):
    """Each command of a block, with the lines that it has to print."""
    lines = text.replace("\\\n", " ").splitlines()
    if language == "console":
        return [(lines[0].removeprefix("$ "), lines[1:])]
    if language == "sh":
        return [(line, []) for line in lines if line.lstrip().startswith(tuple(PROGRAMS))]
    return []


@pytest.fixture(scope="module")
def address():
    server, port = start_server(Service(Environment(Random(1).randbytes)), "127.0.0.1", 0)
    yield f"127.0.0.1:{port}"
    server.stop(grace=None)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    server = tmp_path / "server"
    server.write_text(f'#!/bin/sh\nexec {shlex.join(DRIVER)} serve "$@"\n')
    server.chmod(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    return tmp_path


def check_command(line, printed, address):
    words = shlex.split(re.sub(r"localhost:\d+", address, line), comments=True)
    done = subprocess.run(
        narrowed(words),
        capture_output=True,
        encoding="utf-8",
        stdin=subprocess.DEVNULL,
        timeout=600,
    )
    output = done.stdout + done.stderr
    status = 1 if "builtin:" in line or "exits with 1" in line else 0
    assert done.returncode == status, f"{line}\n{output[-2000:]}"
    assert "Traceback (most recent" not in output, line
    for wanted in printed:
        pattern = ".*".join(re.escape(part) for part in wanted.split("..."))
        assert re.search(pattern, output), f"{line} does not print {wanted!r}"


WITH_COMMANDS = [
    page for page in PAGES if any(commands(language, text) for _, language, text in blocks(page))
]


@pytest.mark.parametrize("page", WITH_COMMANDS, ids=lambda page: page.name)
def test_the_commands_of_a_page_work(page, folder, address):
    for name, language, text in blocks(page):
        if name:
            (folder / name).write_text(text, "utf-8")
        for line, printed in commands(language, text):
            check_command(line, printed, address)


def test_no_command_is_in_a_block_that_is_not_run():
    for page in PAGES:
        for _, language, text in blocks(page):
            if not language:
                assert not re.search(r"^(\$ )?mls-(driver|test-runner) ", text, re.M), page.name


def examples(name):
    return [text for _, language, text in blocks(ROOT / "docs" / name) if language == "python"]


def test_the_python_examples_pass(folder, monkeypatch):
    one_script = functools.partial(mls_driver.run_conformance, scripts=["hello"], suites=[1])
    monkeypatch.setattr(mls_driver, "run_conformance", one_script)
    (folder / "known.json").write_text('{"known": []}')
    names = {}
    for example in examples("python.md"):
        exec(example, names)
    tests = [test for name, test in names.items() if name.startswith("test_")]
    assert len(tests) == 2
    for test in tests:
        test()


def test_the_example_of_a_defect_is_one_of_the_catalogue():
    (example,) = examples("contributing.md")
    catalogue = ast.parse(inspect.getsource(paths))
    declared = ast.parse(example.strip()).body[0]
    assert ast.dump(declared) in [ast.dump(statement) for statement in catalogue.body]
