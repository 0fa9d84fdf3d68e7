from mls_driver.diff.choices import Choices
from tests.recordings import record, runs, step, story


def table(path):
    choices = Choices()
    for run in runs(path):
        choices.add(run.run, run.steps)
    return choices.table()


def test_each_packet_counts_for_the_client_that_made_it(cli, tmp_path):
    clients = ("--client", "x=builtin", "--client", "y=builtin", "--handshake", "public")
    pins = [word for pin in ("ana=x", "ben=y", "cat=y", "dan=y") for word in ("--pin", pin)]
    path = record(cli, tmp_path, story(force_path=True), *clients, *pins)
    found = table(path)
    assert found["optional path"] == {"x": "always sent"}
    assert found["padding"] == found["GREASE"] == {"y": "none"}
    size = len(list(runs(path)[0].steps)[1]["outputs"]["keyPackage"]) // 2
    assert found["key package size"] == {"y": f"{size} bytes (median)"}


def test_a_path_that_is_required_is_no_choice(cli, tmp_path):
    steps = [step("createGroup", "ana", members=["ben"]), step("fullCommit", "ana")]
    found = table(record(cli, tmp_path, steps, "--handshake", "public"))
    assert found["optional path"] == {"builtin": "sent in 0 of 1"}


def test_grease_is_found_in_real_traffic(data):
    found = table(data / "cases" / "go-runner-output.json")
    assert found["GREASE"] == {"mlspp": "capabilities, extensions"}
