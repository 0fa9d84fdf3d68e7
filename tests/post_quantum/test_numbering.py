"""Jobs whose clients have post-quantum suites under numbers of their own."""

import json
import os
import re
import time
from contextlib import ExitStack

import pytest

from mls_driver.builtin.server import start_server
from mls_driver.builtin.service import Service
from mls_driver.clients.embedded import Embedded
from mls_driver.clients.profiles import Profiles
from mls_driver.errors import InputError
from mls_driver.mls.environment import Environment
from mls_driver.mls.numbering import DRAFT, read_numbering
from mls_driver.mls.suites import ALL_SUITES, DRAFT_SUITES, SUITES
from mls_driver.run.case import Options, Run
from mls_driver.run.interpreter import execute
from mls_driver.script.load import load_library
from tests.driving import ROOT, records

HYBRID = "MLS_128_MLKEM768X25519_AES128GCM_SHA256_Ed25519"
PURE = "MLS_128_MLKEM768_AES256GCM_SHA384_Ed25519"
STORY = ["-e", "Cab;Ua;Ub", "--handshake", "public", "-j", 1]


@pytest.fixture
def server():
    """Starts a server that has only these suites, and gives the option that names it."""
    with ExitStack() as stack:

        def start(name, suites):
            numbering = {n: s for n, s in read_numbering(suites, name).items() if n not in SUITES}
            env = Environment(os.urandom, lambda: int(time.time()), dated=True, suites=numbering)
            running, port = start_server(Service(env, name), "127.0.0.1", 0)
            stack.callback(running.stop, 0)
            return ["--client", f"{name}=127.0.0.1:{port}"]

        yield start


def profiles(tmp_path, **entries):
    path = tmp_path / "profiles.json"
    named = {name: {"name": name, **entry} for name, entry in entries.items()}
    path.write_text(json.dumps({"profiles": named}))
    return path


def played(done):
    """For each run above suite 7: its clients, its KEM if that is known, and its result."""
    found = []
    for run, result in zip(*(records(done.stdout, k) for k in ("run", "result")), strict=True):
        if run["suite"] not in SUITES:
            kems = "".join(parts["kem"] for parts in run.get("numbering", {}).values())
            found.append((" ".join(sorted(set(run["actors"].values()))), kems, result))
    return found


def test_each_of_two_meanings_of_one_number_gets_the_embedded_client(cli, server, tmp_path):
    maps = {"x": {"0xF007": HYBRID}, "y": {"0xF007": PURE}}
    file = profiles(tmp_path, **{name: {"suites": suites} for name, suites in maps.items()})
    clients = [*server("x", maps["x"]), *server("y", maps["y"]), "--client", "builtin"]
    done = cli("run", *STORY, *clients, "--profiles", file)
    assert {(who, kem, result["verdict"]) for who, kem, result in played(done)} == {
        ("builtin", "MLKEM768X25519", "pass"),
        ("x", "MLKEM768X25519", "pass"),
        ("builtin x", "MLKEM768X25519", "pass"),
        ("y", "MLKEM768", "pass"),
        ("builtin y", "MLKEM768", "pass"),
    }
    assert "x and y share no suite" in done.stdout


def test_a_number_that_no_profile_explains_is_not_guessed(cli, server):
    done = cli("run", *STORY, *server("x", {"0x10": HYBRID}), "--client", "builtin")
    theirs = [(who, result.get("kind")) for who, _, result in played(done) if "x" in who]
    assert theirs == [("x", "unverified")]


def test_the_other_derivation_is_named_whoever_sends_the_path(cli, server, tmp_path):
    client = server("x", {"0x10": {"like": HYBRID, "derivation": "unlabelled"}})
    file = profiles(tmp_path, x={"suites": DRAFT})
    done = cli("run", *STORY, *client, "--client", "builtin", "--profiles", file, "--suite", "0x10")
    mixed = [result for who, _, result in played(done) if who == "builtin x"]
    assert [(result["blame"], result["rule"]) for result in mixed] == [("x", "key-derivation")] * 2
    assert all("unlabelled SHAKE256 of the X-Wing draft" in result["message"] for result in mixed)

    file = profiles(tmp_path, x={"suites": DRAFT, "derivation": "unlabelled"})
    done = cli("run", *STORY, *client, "--client", "builtin", "--profiles", file, "--suite", "0x10")
    assert [result["verdict"] for _, _, result in played(done)] == ["pass"] * 4


def test_the_embedded_client_runs_them_only_when_asked_and_compares_by_meaning(cli, tmp_path):
    assert {run["suite"] for run in records(cli("run", *STORY).stdout, "run")} == set(SUITES)
    golden = tmp_path / "golden.jsonl"
    cli("run", *STORY, "--suite", "0x0020", "-o", golden)
    again = cli("run", "--expect", golden)
    assert (again.returncode, "by meaning" in again.stderr) == (0, True)
    assert records(again.stdout, "step") != records(golden.read_text(), "step")


@pytest.mark.parametrize("number", DRAFT_SUITES)
def test_the_bundled_scripts_pass(number):
    """The suites share out the scripts. `run --suite` runs them all on one."""
    scripts = [script for file in load_library() for script in file.scripts]
    small = [script for script in scripts if len(script.steps) + len(script.actors) < 40]
    share = small[list(DRAFT_SUITES).index(number) :: len(DRAFT_SUITES)]
    assert len(share) > 10
    clients = {"builtin": Embedded("builtin")}
    for place, script in enumerate(share):
        handshake, cast = ("public", "private")[place % 2], dict.fromkeys(script.actors, "builtin")
        *_, result = execute(Run(0, script, number, handshake, cast), clients, Options(1))
        assert result["verdict"] == "pass", (script.name, result)


def test_the_draft_is_named_in_full(tmp_path):
    with pytest.raises(InputError, match=f"profile x, key suites: expected '{DRAFT}'"):
        Profiles([profiles(tmp_path, x={"suites": "draft"})])


def test_the_manual_has_the_drafts_table_and_profiles_that_load(tmp_path):
    page = (ROOT / "docs/post-quantum.md").read_text("utf-8")
    rows = re.findall(r"^\| (0x\w{4}) \| `(\w+)` \|$", page, re.MULTILINE)
    assert rows == [(f"0x{number:04X}", suite.name) for number, suite in DRAFT_SUITES.items()]
    draft, own, moved = (tmp_path / name for name in ("draft", "own", "moved"))
    examples = re.findall(r"```json\n(.*?)```", page, re.DOTALL)
    for path, text in zip((draft, own, moved), examples, strict=True):
        path.write_text(text)
    assert Profiles([draft]).for_name("My MLS").numbering == ALL_SUITES
    assert list(Profiles([own]).for_name("My MLS").numbering)[7:] == [0xF001, 0xF002, 0xF003]
    assert Profiles([moved]).for_name("OpenMLS").numbering[0x4F].parts == DRAFT_SUITES[0x10].parts
