import subprocess

import pytest

from tests.outside_data import get

FILES = ["interop/configs/a.json", "test-vectors/b.json", "interop/proto/c.proto"]


def write(folder, text):
    for name in FILES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def contents(folder):
    return {p.relative_to(folder).as_posix(): p.read_text() for p in folder.glob("*/*")}


def expected(text):
    return dict.fromkeys(["configs/a.json", "vectors/b.json", "proto/c.proto"], text)


def test_a_repository_gives_the_pinned_commit_and_not_its_latest(tmp_path):
    source, target = tmp_path / "source", tmp_path / "target"

    def git(*words):
        who = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        return subprocess.check_output(["git", "-C", source, *who, *words], text=True).strip()

    for text in ("pinned", "later"):
        write(source, text)
        git("init", "--quiet")
        git("add", ".")
        git("commit", "--message", text)
    for name in (str(source), source.as_uri()):
        get(name, target, git("rev-parse", "HEAD~"))
        assert contents(target) == expected("pinned")
    with pytest.raises(SystemExit, match="cannot get commit 1111111"):
        get(str(source), target, "1" * 40)
    assert contents(target) == expected("pinned")


def test_a_folder_is_taken_as_it_is_and_a_wrong_one_changes_nothing(tmp_path):
    source, target = tmp_path / "source", tmp_path / "target"
    write(source, "unpacked")
    get(str(source), target)
    with pytest.raises(SystemExit, match="has no interop/configs"):
        get(str(source / "interop"), target)
    assert contents(target) == expected("unpacked")
