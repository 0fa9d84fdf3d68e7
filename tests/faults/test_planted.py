import pytest

from mls_driver.clients.embedded import Embedded
from mls_driver.faults.planted import BUGS
from mls_driver.job.perform import perform
from mls_driver.run.case import Options
from mls_driver.run.plan import Job, Plan
from mls_driver.run.selection import Selection
from mls_driver.script.load import load_library

LIBRARY = {f"{s.config}/{s.name}": s for file in load_library() for s in file.scripts}

# A small scenario that shows each bug. The others show in one with an Update and a path.
COMMON = "proposals/single_update"
SCENARIOS = {
    "extra-root-secret": "trees/blank_left_half",
    "commit-secret-short": "proposals/empty_commit",
    "path-old-epoch": "proposals/empty_commit",
    "path-to-new-leaves": "welcomes/step_by_step_with_options",
    "path-old-extensions": "extensions/set_by_value",
    "empty-extensions-ignored": "extensions/clear_by_reference",
    "psk-order": "psks/three_in_order",
    "wrong-exporter": "basic/export",
    "tree-not-truncated": "trees/blank_right_half",
    "path-not-blanked": "proposals/update_in_each_epoch",
    "no-unmerged-leaves": "trees/absent_member",
    "tree-trailing-blanks": "basic/step_by_step",
    "bare-external-pub": "external/group_info",
    "welcome-no-path-secret": "welcomes/step_by_step_with_options",
    "welcome-psk-order": "psks/in_a_welcome",
    "bare-external-senders": "external/signer_psk",
    "short-psk-nonce": "psks/external_by_reference",
    "nonzero-padding": "basic/hello",
    "external-commit-as-member": "external/join_through_a_hub",
    "zero-reuse-guard": "basic/hello",
    "key-reuse": "messages/in_order",
}


def failures(name, assign):
    """For each run that does not pass, the labels in its cast and its result."""
    clients = {"builtin": Embedded("builtin"), "bug": Embedded("bug", BUGS[name].hooks())}
    job = Job([LIBRARY[SCENARIOS.get(name, COMMON)]], list(clients))
    plan = Plan([job], clients, Selection(suites=(1,), assign=assign), seed=1)
    runs = ((set(p.run.actors.values()), perform(p.run, clients, Options(1)).result) for p in plan)
    return [(cast, result) for cast, result in runs if result["verdict"] != "pass"]


@pytest.mark.parametrize("assign", ["all", "pairwise"])
@pytest.mark.parametrize("name", BUGS)
def test_a_bug_is_blamed_on_its_client_alone_and_mixed(name, assign):
    found = failures(name, assign)
    assert {(result["verdict"], result.get("blame")) for _, result in found} == {("fail", "bug")}
    assert {len(cast) for cast, _ in found} == {1, 2}
    assert BUGS[name].rule in {result["rule"] for _, result in found}
