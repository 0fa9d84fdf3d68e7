from mls_driver.job.summary import Summary
from mls_driver.transcript.findings import MAX_FINDINGS, Findings, stable_names


def run(size=2):
    actors = dict.fromkeys(["alice", "bob", "carol"][:size], "x")
    return {"run": size, "config": "c", "script": f"s{size}", "actors": actors}


def refusal(said, blame="x", **more):
    found = {"verdict": "fail", "kind": "refused", "blame": blame, "rpc": "Commit", "said": said}
    return found | more


def cell(rule, outcome="accepted", verdict="fail", rpc="HandleCommit"):
    found = {"fault": f"{rule}-fault", "client": "x", "rule": rule, "rpc": rpc}
    return found | {"outcome": outcome, "verdict": verdict}


def test_one_finding_whatever_the_actor_the_numbers_and_our_wording_with_its_smallest_run():
    findings = Findings({})
    findings.add_result(run(3), refusal("INTERNAL: bad leaf 2 of carol, deadbeefca", message="a"))
    findings.add_result(run(2), refusal("INTERNAL: bad leaf 17 of bob, c0ffee01", message="b"))
    (finding,) = findings.ranked()
    assert (finding.id, finding.cases) == ("x/refuses/bad-leaf-of", 2)
    assert (finding.case["script"], list(finding.sources)) == ("s2", ["c/s3", "c/s2"])


def test_other_words_or_another_client_are_another_finding():
    findings = Findings({})
    for result in (refusal("bad leaf"), refusal("bad tag"), refusal("bad tag", "y")):
        findings.add_result(run(), result)
    assert len(findings.ranked()) == 3


def test_the_worst_comes_first_however_many_cases_the_others_have():
    findings = Findings({})
    for _ in range(3):
        findings.add_fault(cell("length-minimal"))
        findings.add_result(run(), refusal("INTERNAL: no such thing here"))
    findings.add_fault(cell("psk-nonce", "damaged"))
    findings.add_fault(cell("leaf-signature"))
    findings.add_fault(cell("syntax", "crashed", "error"))
    severities = [finding.severity for finding in findings.ranked()]
    assert severities == ["crash", "authentication", "state", "interop", "strictness"]


def test_a_script_and_a_fault_that_show_one_defect_are_one_finding():
    findings = Findings({})
    accepted = {"verdict": "fail", "kind": "accepted", "blame": "x", "rule": "leaf-once"}
    assert findings.add_result(run(), accepted) == findings.add_fault(cell("leaf-once"))


def test_an_id_holds_no_port():
    def ids(port):
        label = f"localhost:{port}"
        findings = Findings({label: {"name": f"Wickr MLS on port {port}"}})
        return findings.add_result(run(), refusal("INTERNAL: not a subgroup", label))

    assert ids(50051) == ids(4000) == ["wickr-mls-on-port/refuses/Commit/not-subgroup"]
    twins = stable_names({"a:1": {"name": "Go"}, "a:2": {"name": "Go"}, "mine": {"name": "Go"}})
    assert twins == {"a:1": "go", "a:2": "go-2", "mine": "mine"}


def test_a_known_failure_does_not_hide_another_in_the_same_run():
    summary = Summary({})
    summary.add_result(run(), refusal("bad leaf", known="why", others=[refusal("bad tag")]))
    assert (summary.failures, summary.known, summary.succeeded) == (1, 0, False)
    assert [bool(finding.known) for finding in summary.findings.ranked()] == [True, False]


def test_findings_are_bounded_and_still_counted():
    summary = Summary({})
    for length in range(2, MAX_FINDINGS + 5):
        summary.add_result(run(), refusal("z" * length))
    findings = summary.findings.ranked()
    assert (len(findings), findings[0].cases) == (MAX_FINDINGS + 1, 3)
    assert summary.failures == MAX_FINDINGS + 3


def test_one_lawful_oddity_is_one_finding_whatever_the_words_and_the_call():
    findings = Findings({})
    findings.add_result(run(), refusal("Index out of bounds", choice="unknown-leaf-extension"))
    findings.add_result(run(), refusal("null", choice="grease-leaf-extension", rpc="JoinGroup"))
    findings.add_fault(cell("unknown-ignored", "rejected") | {"defect": "leaf-grease"})
    (finding,) = findings.ranked()
    assert (finding.id, len(finding.symptoms)) == ("x/refuses/unknown-ignored", 3)


def test_a_death_is_grouped_by_its_input_and_a_panic_by_its_call():
    def ids(said):
        findings = Findings({})
        for rule, rpc in [("syntax", "JoinGroup"), ("trailing-bytes", "ExternalJoin")]:
            findings.add_fault(cell(rule, "crashed", "error", rpc) | {"said": said})
        return [finding.id for finding in findings.ranked()]

    assert ids("UNAVAILABLE: the server exited with status 2") == ["x/crashes/syntax"]
    assert ids("CANCELLED: Stream removed") == ["x/crashes/ExternalJoin", "x/crashes/JoinGroup"]
