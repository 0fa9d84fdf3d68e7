"""Servers with one change each: a broken one is blamed, and a lawful one never is."""

import shlex
import sys
from itertools import cycle, product

import pytest

from mls_driver.clients.embedded import Embedded
from mls_driver.run.case import Options, Run
from mls_driver.run.interpreter import execute
from mls_driver.script.load import load_shorthand
from mls_driver.transcript.findings import identify
from tests.driving import ROOT, records
from tests.verdict import servers
from tests.verdict.servers import BROKEN, LAWFUL
from tests.verdict.unknown import Unknown, scripts


def diagnoses(change, script):
    """All that is found with the client alone, as each one actor, and as all actors but one."""
    clients, actors = {"x": Unknown(change), "builtin": Embedded("builtin")}, script.actors
    groups = [set(actors), *({actor} for actor in actors), *(set(actors) - {a} for a in actors)]
    found = []
    for group, handshake in product(groups, ("public", "private")):
        cast = {actor: "x" if actor in group else "builtin" for actor in actors}
        *_, result = execute(Run(0, script, 1, handshake, cast), clients, Options(1))
        found += [result, *result.get("others", ())]
    return found


def shown(change):
    return diagnoses(change, scripts().get(change.script) or load_shorthand(change.script))


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_server_fails_and_is_blamed(name):
    failures = [found for found in shown(BROKEN[name]) if found["verdict"] != "pass"]
    assert BROKEN[name].expected in {(found["verdict"], found["rule"]) for found in failures}
    assert {found["blame"] for found in failures if found["verdict"] == "fail"} == {"x"}


@pytest.mark.parametrize("name", LAWFUL)
def test_a_lawful_server_is_never_blamed(name):
    outcomes = {(found["verdict"], found.get("limit")) for found in shown(LAWFUL[name])}
    assert outcomes | {servers.PASS} == {LAWFUL[name].expected, servers.PASS}


def test_an_unchanged_client_of_unknown_name_passes_every_bundled_script():
    clients = {"x": Unknown(LAWFUL["unchanged"])}
    for script, handshake in zip(scripts().values(), cycle(("public", "private"))):
        run = Run(0, script, 1, handshake, dict.fromkeys(script.actors, "x"))
        *_, result = execute(run, clients, Options(1))
        assert result["verdict"] == "pass", (script.name, result)


def test_leaving_out_another_kind_of_proposal_is_not_the_known_defect():
    def identities(name):
        script = scripts()["proposals/all_types_by_value"]
        failures = (r for r in diagnoses(BROKEN[name], script) if r["verdict"] == "fail")
        return {identify({}, failure, {}) for failure in failures}

    (removes,), (psks,) = identities("drops-removes"), identities("drops-psks")
    assert (removes.symptom, psks.symptom) == ("remove", "psk")


def launch(name):
    command = shlex.join([sys.executable, "-m", servers.__name__, "{port}", name])
    return ["--launch", f"x={command}", "--suite", 1]


@pytest.mark.parametrize(
    ("name", "status"),
    [("drops-removes", 1), ("says-lifetime", 1), ("handshakes-in-clear", 1), ("unchanged", 0)],
)
def test_the_exit_status_of_a_job_and_of_a_comparison(cli, name, status):
    done = cli("run", "-e", "Cab;Cac;Dab;Sa:1;Ec:1", *launch(name), cwd=ROOT)
    blamed = {result.get("blame") for result in records(done.stdout, "result")}
    assert (done.returncode, "x" in blamed) == (status, bool(status))
    done = cli("compare", "builtin", "x", "-e", "Cab;Cac;Dab", *launch(name), cwd=ROOT)
    assert done.returncode == status
