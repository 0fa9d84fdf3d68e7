import gzip
import os
import shutil
import sys
from pathlib import Path

import pytest

from mls_driver.errors import InputError
from mls_driver.output import FileKind, check_output, kind_of, open_output
from tests.recordings import STORED

ROOT = Path(__file__).parent.parent
KINDS = {
    FileKind.TRANSCRIPT: STORED.read_text(),
    FileKind.GO_OUTPUT: '{\n "scripts": {\n "a": [\n {\n "cipher_suite": 1,',
    FileKind.SCRIPT: '// mine\n{"comment": "x", "scripts": {"a": [{"action": "createGroup"},]}}',
    FileKind.HARNESS: '{"scripts": ["a*"], "profiles": ["p.json"], "groups": {"g": {}}}',
    FileKind.BASELINE: '{"known": []}',
    FileKind.PROFILES: '{"profiles": {}}',
    FileKind.VECTORS: '[\n{"cipher_suite": 1}]',
    FileKind.OTHER: '{"format": "mls-report/1", "sources": [{"type": "header"}]}',
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_that_commands_read_is_replaced_only_by_its_own_kind(tmp_path, kind, encoding, pack):
    path = tmp_path / "stored"
    path.write_bytes(pack(KINDS[kind].encode(encoding)))
    assert kind_of(path) is kind
    for writes in FileKind:
        if kind in (writes, FileKind.OTHER):
            check_output(path, writes=writes)
        else:
            with pytest.raises(InputError, match=f"is {kind.value}, and would be overwritten"):
                check_output(path, writes=writes)


def test_a_forgotten_output_name_costs_no_input(cli, tmp_path):
    shards = [shutil.copy(STORED, tmp_path / f"shard-{n}.jsonl") for n in (1, 2)]
    scripts = [shutil.copy(ROOT / "configs/basic.json", tmp_path / f"{n}.json") for n in "ab"]
    for command, files in ((["report", "--junit"], shards), (["run", "-o"], scripts)):
        done = cli(*command, *files)
        assert done.returncode == 2 and "would be overwritten" in done.stderr
        assert files[0].read_bytes() == files[1].read_bytes()


@pytest.mark.parametrize("live", [False, True])
def test_a_failed_write_leaves_the_stored_file(tmp_path, live):
    path = tmp_path / "golden"
    path.write_text("old")
    with pytest.raises(OSError, match="golden"), open_output(path, live) as stream:
        stream.write(b"new")
        raise OSError(28, "No space left on device")
    assert (path.read_text(), os.listdir(tmp_path)) == ("old", ["golden"])


@pytest.mark.skipif(sys.platform == "win32", reason="Windows replaces no open file")
@pytest.mark.parametrize("stored", [False, True])
def test_two_jobs_with_one_output_leave_one_of_them_whole(tmp_path, stored):
    path = tmp_path / "golden"
    if stored:
        path.write_text("old")
    with open_output(path, live=True) as first, open_output(path, live=True) as second:
        for _ in range(3):
            for stream, line in ((first, b"a"), (second, b"bb")):
                stream.write(line)
                stream.flush()
    assert path.read_text() in ("aaa", "bbbbbb")


def test_an_interrupted_job_goes_beside_a_stored_file(tmp_path, capsys):
    path = tmp_path / "golden"
    for text in (b"first", b"second", b"third"):
        with pytest.raises(KeyboardInterrupt), open_output(path, live=True) as stream:
            stream.write(text)
            raise KeyboardInterrupt
    found = {file.name: file.read_text() for file in tmp_path.iterdir()}
    assert found == {"golden": "first", "golden.partial": "second", "golden.partial2": "third"}
    assert "golden.partial2" in capsys.readouterr().err


def test_a_file_that_is_in_use_on_windows_costs_no_output(tmp_path, monkeypatch):
    def in_use(*_):
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(Path, "replace", in_use)
    (tmp_path / "t").write_text("old")
    with pytest.raises(InputError, match=r"t\.new"), open_output(tmp_path / "t") as stream:
        stream.write(b"new")
    assert {f.name: f.read_text() for f in tmp_path.iterdir()} == {"t": "old", "t.new": "new"}


def test_a_link_and_the_permissions_survive(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    with open_output(tmp_path / "link") as stream:
        stream.write(b"new")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "real").read_text() == "new"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600


def test_a_name_that_ends_in_gz_is_gzipped(cli, tmp_path):
    for name in ("t.jsonl", "t.jsonl.gz"):
        cli("run", "-e", "Cab", "--suite", 1, "--seed", 1, "-o", tmp_path / name)
    plain, packed = tmp_path / "t.jsonl", tmp_path / "t.jsonl.gz"
    assert gzip.decompress(packed.read_bytes()) == plain.read_bytes()
    assert cli("run", "--expect", packed).returncode == 0
