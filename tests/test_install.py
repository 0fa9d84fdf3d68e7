"""The package as users get it: built, and installed away from this checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.driving import ROOT, records


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(tmp_path):
    run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", ROOT)  # by way of an sdist
    return next((tmp_path / "dist").glob("*.whl"))


def git_url(tmp_path):
    copy = tmp_path / "repository"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__", "tests"))
    git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for words in (["init"], ["add", "."], ["commit", "-m", "test"]):
        run(*git, *words)
    return f"git+{copy.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_it_runs_the_bundled_library_where_it_is_installed(tmp_path, source):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    programs = tmp_path / "venv/bin"
    run(sys.executable, "-m", "pip", "--python", programs / "python", "install", source(tmp_path))
    elsewhere = {"cwd": tmp_path, "env": {"PATH": os.devnull}}  # so with no protoc
    out = run(programs / "mls-driver", "run", "--tag", "basic", "--suite", 1, **elsewhere)
    assert {result["verdict"] for result in records(out, "result")} == {"pass"}
    (tmp_path / "config.json").write_text('{"scripts": {"s": "Cab"}}')
    assert '"CreateGroup"' in run(programs / "mls-test-runner", "-client", "builtin", **elsewhere)
