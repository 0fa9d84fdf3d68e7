import csv
import io
import json
import shlex
from collections import Counter
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from mls_driver.text import printable
from tests.recordings import STORED, STORED_FAULTS, changed, load, record, save, step, story


@pytest.fixture
def report(cli):
    def render(form, *transcripts):
        done = cli("report", *transcripts, f"--{form}", "-")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout) if form == "json" else done.stdout

    return render


def test_every_format_has_the_counts_of_the_transcripts(report, mixed):
    summary, inputs = load(mixed)[-1], (mixed, STORED_FAULTS)
    passed, failed = summary["pass"] + 2, summary["fail"]
    assert failed
    totals = report("json", *inputs)["totals"]
    assert (totals["pass"], totals["fail"]) == (passed, failed)
    rows = csv.DictReader(io.StringIO(report("csv", *inputs)))
    assert Counter(row["verdict"] for row in rows) == {"pass": passed, "fail": failed}
    root = ElementTree.fromstring(report("junit", *inputs))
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
    assert ElementTree.fromstring(report("junit", shards[0])).get("errors") == "1"


def test_two_implementations_under_one_label_stay_apart(report, tmp_path):
    other = changed(load(STORED), (0, "clients", "bad", "name"), lambda _: "other")
    merged = report("json", STORED, save(tmp_path / "t", other))
    assert [row["blame"] for row in merged["runs"] if "blame" in row] == ["bad", "bad (other)"]


def test_a_known_failure_does_not_fail_junit_and_a_truncated_file_does(report, tmp_path):
    known = changed(load(STORED), (-2,), lambda result: result | {"known": "filed"})
    root = ElementTree.fromstring(report("junit", save(tmp_path / "t", known[:-1])))
    assert (root.get("failures"), root.find(".//skipped").get("message")) == (
        "0",
        "known fail: filed",
    )
    assert "truncated" in root.find(".//error").get("message")


def test_the_go_runners_output_is_reported(report, data):
    found = report("json", data / "cases" / "go-runner-output.json")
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
    root = ElementTree.fromstring(report("junit", *marked_up))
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
    kept = save(tmp_path / "kept", load(STORED))
    for arguments, cause in (
        ((kept, "--html", kept), "also an input"),
        ((tmp_path / "none", "--html", kept), "No such file"),
        ((STORED, "--html", kept, "--csv", kept), "two formats"),
        ((STORED, STORED, "--html", kept), "twice"),
    ):
        done = cli("report", *arguments)
        assert (done.returncode, cause in done.stderr) == (2, True)
        assert load(kept) == load(STORED)
