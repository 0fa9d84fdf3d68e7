import pytest

from mls_driver.diff.choices import Choices
from mls_driver.diff.contrast import Contrast
from tests.recordings import record, runs, step, story


def table(path):
    choices = Choices()
    for run in runs(path):
        choices.add(run.run, run.steps)
    return choices.table()


def test_each_packet_counts_for_the_client_that_made_it(cli, tmp_path):
    clients = ("--client", "x=builtin", "--client", "y=builtin", "--handshake", "public")
    pins = [word for pin in ("ana=x", "ben=y", "cat=y", "dan=y") for word in ("--pin", pin)]
    found = table(record(cli, tmp_path, story(), *clients, *pins))
    assert found["optional path"] == {"x": "never sent"}
    assert found["padding"] == found["GREASE"] == {"y": "none"}


@pytest.mark.parametrize("options", [[], ["--rpc"]])
def test_a_forced_path_is_no_choice(cli, tmp_path, options):
    path = record(cli, tmp_path, story(force_path=True), "--handshake", "public", *options)
    assert "optional path" not in table(path)


def test_sizes_are_taken_over_the_packets_that_both_clients_made():
    def add(script, label, verdict, *sizes):
        run = {"config": "c", "script": script, "suite": 1, "actors": {"a": label}}
        steps = [
            {"index": i, "actor": "a", "calls": [], "outputs": {"ciphertext": "00" * size}}
            for i, size in enumerate(sizes)
        ]
        contrast.add(run, steps, {"verdict": verdict})

    contrast = Contrast("xy")
    add("one refuses to send", "x", "pass", 10, 500, 500)
    add("one refuses to send", "y", "pass", 11, 0, 0)
    add("one ignores the request", "x", "pass", 900, 900)
    add("one ignores the request", "y", "unsupported", 20, 20)
    assert contrast.choices.table() == {
        "message size": {"x": "10 bytes (median)", "y": "11 bytes (median)"}
    }


def test_a_path_that_is_required_is_no_choice(cli, tmp_path):
    steps = [step("createGroup", "ana", members=["ben"]), step("fullCommit", "ana")]
    found = table(record(cli, tmp_path, steps, "--handshake", "public"))
    assert found["optional path"] == {"builtin": "never sent"}


def test_grease_is_found_in_real_traffic(go_output):
    found = table(go_output)
    assert found["GREASE"] == {"mlspp": "capabilities, extensions"}
