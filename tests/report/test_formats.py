import csv
import io
import json
import shlex
from collections import Counter
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from mls_driver.text import printable
from tests.recordings import (
    STORED,
    STORED_FAULTS,
    changed,
    load,
    record,
    save,
    step,
    story,
    write_report,
)

# What Jenkins's junit-10.xsd says of each element: its children, the attributes that it needs,
# and the others that it may have, of those that a report could use.
JUNIT = {
    "testsuites": ({"testsuite"}, set(), {"name", "tests", "failures", "errors"}),
    "testsuite": ({"testcase"}, {"name", "tests", "failures", "errors"}, {"skipped"}),
    "testcase": ({"failure", "error", "skipped"}, {"name"}, {"classname"}),
    **dict.fromkeys(("failure", "error", "skipped"), (set(), set(), {"message", "type"})),
}


def valid_junit(text):
    root = ElementTree.fromstring(text)
    assert root.tag == "testsuites"
    for element in root.iter():
        children, needed, optional = JUNIT[element.tag]
        assert {child.tag for child in element} <= children
        assert needed <= element.attrib.keys() <= needed | optional
    for counter, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
        assert all(int(x.get(counter)) == len(x.findall(f".//{tag}")) for x in (root, *root))
    return root


@pytest.fixture
def report(tmp_path):
    def render(form, *transcripts):
        text = write_report(form, tmp_path / f"report.{form}", *transcripts).read_text("utf-8")
        return json.loads(text) if form == "json" else text

    return render


def test_every_format_has_the_counts_of_the_transcripts(report, mixed):
    summary, inputs = load(mixed)[-1], (mixed, STORED_FAULTS)
    passed, failed = summary["pass"] + 2, summary["fail"]
    assert failed
    totals = report("json", *inputs)["totals"]
    assert (totals["pass"], totals["fail"]) == (passed, failed)
    rows = csv.DictReader(io.StringIO(report("csv", *inputs)))
    assert Counter(row["verdict"] for row in rows) == {"pass": passed, "fail": failed}
    root = valid_junit(report("junit", *inputs))
    assert (int(root.get("tests")), int(root.get("failures"))) == (passed + failed, failed)
    assert len(root.findall(".//testcase/failure")) == failed
    markdown = report("markdown", *inputs)
    assert markdown.startswith(f"# MLS interop: {passed} pass, {failed} fail\n")
    assert "- At fault: bad\n- Rule: path-required (RFC 9420 section 12.4" in markdown


def test_a_pass_counts_only_where_a_message_went(cli, report, tmp_path):
    options = ("--client", "x=builtin", "--client", "y=builtin", "--pin", "a=x", "--pin", "b=y")
    path = record(cli, tmp_path, [step("createGroup", "a", members=["b"])], *options)
    assert report("json", path)["matrix"] == [
        {"sender": "x", "receiver": "y", "pass": 2, "blame": {}}
    ]


def test_a_failure_counts_only_where_it_arose(report, mixed):
    cells = [cell for cell in report("json", mixed)["matrix"] if "fail" in cell]
    assert {cell["sender"] for cell in cells} == {"bad"}
    assert sum(cell["blame"]["bad"] for cell in cells) == load(mixed)[-1]["fail"]


def test_the_rerun_command_repeats_the_failure(cli, report, mixed):
    row = next(row for row in report("json", mixed)["runs"] if row["verdict"] == "fail")
    results = [json.loads(x) for x in cli(*shlex.split(row["rerun"])[1:]).stdout.splitlines()]
    assert [x["message"] for x in results if x["type"] == "result"] == [row["message"]]


def test_shards_merge_into_the_whole_and_a_missing_one_is_a_problem(cli, report, tmp_path):
    whole = record(cli, tmp_path / "0", story(), "--suite", 3)
    shards = [record(cli, tmp_path / i, story(), "--suite", 3, "--shard", f"{i}/2") for i in "21"]
    merged = report("json", *shards)
    assert merged["problems"] == []
    assert [row["run"] for row in merged["runs"]] == [0, 1, 2, 3]
    assert merged["matrix"] == report("json", whole)["matrix"]
    assert "shards are missing" in report("markdown", shards[0])
    assert valid_junit(report("junit", shards[0])).get("errors") == "1"


def test_one_clients_shard_does_not_stand_in_for_anothers(report, tmp_path):
    def shard(number, label):
        records = on_port(load(STORED), 40000, label)
        records[0]["plan"] = {"shard": [number, 2]}
        return save(tmp_path / label, records)

    problems = report("json", shard(1, "x"), shard(2, "y"))["problems"]
    assert problems == [
        "run on builtin, x: of 2, these shards are missing: 2",
        "run on builtin, y: of 2, these shards are missing: 1",
    ]


def test_two_implementations_under_one_label_stay_apart(report, tmp_path):
    other = changed(load(STORED), (0, "clients", "bad", "name"), lambda _: "other")
    merged = report("json", STORED, save(tmp_path / "t", other))
    assert [row["blame"] for row in merged["runs"] if "blame" in row] == ["bad", "bad (other)"]


def on_port(records, port, label):
    """As the transcript of a server that has its port in its name, and perhaps in its label."""
    text = json.dumps(records).replace('"bad"', json.dumps(label.format(port)))
    header, *rest = json.loads(text)
    header["clients"][label.format(port)] = {"name": f"MLS on port {port}", "suites": [1]}
    return [header, *rest]


@pytest.mark.parametrize("label", ["mine", "localhost:{}", "host{}:50051"])
def test_a_server_on_another_port_in_each_transcript_is_one_client(report, tmp_path, label):
    ports = (40001, 40002, 40003)
    files = [save(tmp_path / str(port), on_port(load(STORED), port, label)) for port in ports]
    merged, first = report("json", *files), label.format(ports[0])
    assert list(merged["clients"]) == ["builtin", first]
    assert [(x["blame"], x["cases"]) for x in merged["findings"]] == [(first, 3)]
    assert len({row["cause"] for row in merged["runs"] if "cause" in row}) == 1
    for form in ("markdown", "csv", "junit"):
        assert "40002)" not in report(form, *files)
    assert report("markdown", *files).count("\n### ") == 1


def test_two_servers_of_one_transcript_stay_two(report, tmp_path):
    records = on_port(load(STORED), 40001, "localhost:{}")
    records[0]["clients"]["localhost:40002"] = {"name": "MLS on port 40002"}
    assert len(report("json", save(tmp_path / "t", records))["clients"]) == 3


def passing(**summary):
    """The first run of the stored transcript, which passes."""
    header, *records, _ = load(STORED)
    return [header, *(x for x in records if x["run"] == 0), {"type": "summary", **summary}]


TROUBLE = {
    "a stale entry": passing(problems=["a stale entry"]),
    "the server died": passing(incidents=[{"client": "bad", "message": "the server died"}]),
    "interrupted": passing(stopped="interrupted"),
    "truncated": passing()[:-1],
    "nothing passed": changed(passing(), (-2, "verdict"), lambda _: "unsupported"),
    "counts 2 failures": passing(fail=2),
}


@pytest.mark.parametrize("words", TROUBLE)
def test_a_job_that_failed_without_a_failing_case_fails_in_every_format(report, tmp_path, words):
    inputs = save(tmp_path / "t", TROUBLE[words]), STORED_FAULTS
    root = valid_junit(report("junit", *inputs))
    assert root.get("errors") == "1" and words in root.find(".//error").get("message")
    assert words in report("json", *inputs)["problems"][0]
    assert words in report("markdown", *inputs) and words in report("csv", *inputs)


def test_a_known_failure_hides_nothing_else_in_its_case(report, tmp_path):
    other = {"verdict": "fail", "blame": "bad", "rule": "epoch", "message": "another"}
    known = changed(load(STORED), (-2,), lambda x: x | {"known": "filed", "others": [other]})
    root = valid_junit(report("junit", save(tmp_path / "t", known)))
    assert root.find(".//failure").get("message") == "another"


def test_unverified_runs_are_counted_apart(report, tmp_path):
    unverified = {"verdict": "unsupported", "kind": "unverified", "message": "an unknown suite"}
    path = save(tmp_path / "t", changed(passing(), (-2,), lambda result: result | unverified))
    inputs = path, STORED_FAULTS
    totals = report("json", *inputs)["totals"]
    assert (totals["pass"], totals["unverified"]) == (2, 1)
    assert report("markdown", *inputs).startswith("# MLS interop: 2 pass, 1 unverified\n")
    assert 'message="unverified: an unknown suite"' in report("junit", *inputs)
    assert next(csv.DictReader(io.StringIO(report("csv", *inputs))))["kind"] == "unverified"


def test_the_failures_of_a_test_job_are_reported_by_finding(report, mixed, tmp_path):
    records = changed(load(mixed), (0,), lambda header: header | {"command": "test"})
    path, summary = save(tmp_path / "t", records), records[-1]
    (finding,) = report("json", path)["findings"]
    assert (finding["blame"], finding["cases"]) == ("bad", summary["fail"]) and summary["fail"] > 1
    root = valid_junit(report("junit", path))
    assert [x.get("name") for x in root.findall(".//testcase[failure]")] == [finding["id"]]
    assert int(root.get("tests")) == summary["pass"] + 1
    first = next(csv.DictReader(io.StringIO(report("csv", path))))
    assert (first["type"], first["finding"]) == ("finding", finding["id"])


def test_a_known_failure_does_not_fail_junit_and_a_truncated_file_does(report, tmp_path):
    known = changed(load(STORED), (-2,), lambda result: result | {"known": "filed"})
    root = valid_junit(report("junit", save(tmp_path / "t", known[:-1])))
    assert (root.get("failures"), root.find(".//skipped").get("message")) == (
        "0",
        "known fail: filed",
    )
    assert "truncated" in root.find(".//error").get("message")


def test_the_go_runners_output_is_reported(report, go_output):
    found = report("json", go_output)
    assert found["matrix"] == [{"sender": "mlspp", "receiver": "mlspp", "pass": 4, "blame": {}}]
    assert found["clients"] == {"mlspp": {"name": "mlspp", "suites": [1]}}


def test_markup_stays_text_in_markdown(report, marked_up, markup):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(report("markdown", *marked_up))
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} <= {"text", "strong_open", "strong_close"}
    assert not any(token.type == "html_block" for token in tokens)
    texts = ["".join(child.content for child in token.children or ()) for token in tokens]
    assert f"Cause: {printable(markup)}" in texts
    assert printable(markup) in texts  # a whole cell of a table


def test_markup_stays_text_in_xml_and_in_spreadsheets(report, marked_up, markup):
    root = valid_junit(report("junit", *marked_up))
    assert root.find(".//failure").get("message") == printable(markup)
    table = report("csv", *marked_up)
    assert "'=1+1;'=2</script>" in table
    for delimiter in ",;":
        cells = [x for row in csv.reader(io.StringIO(table), delimiter=delimiter) for x in row]
        assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)


def test_no_private_key_reaches_a_report(cli, tmp_path):
    calls = [call for record_ in load(STORED) for call in record_.get("calls", ())]
    keys = [x["response"]["init_priv"] for x in calls if x["rpc"] == "CreateKeyPackage"]
    cli("report", STORED, "--json", tmp_path / "r.json")
    assert keys
    assert not any(key in (tmp_path / "r.json").read_text() for key in keys)


def test_bad_arguments_destroy_nothing(cli, tmp_path):
    transcript, page = save(tmp_path / "transcript", load(STORED)), tmp_path / "page"
    page.write_text("kept")
    for arguments, cause in (
        ((transcript, "--html", transcript), "also an input"),
        ((tmp_path / "none", "--html", page), "No such file"),
        ((STORED, "--html", page, "--csv", page), "two formats"),
        ((STORED, STORED, "--html", page), "twice"),
    ):
        done = cli("report", *arguments)
        assert (done.returncode, cause in done.stderr) == (2, True)
        assert (load(transcript), page.read_text()) == (load(STORED), "kept")
