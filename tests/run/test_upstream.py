"""The working group's scenario files, on the embedded client."""

from tests.driving import records


def test_the_small_files_pass_on_every_suite_in_both_modes(cli, data):
    files = sorted(path for path in (data / "configs").iterdir() if "deep" not in path.name)
    done = cli("run", *files)
    assert done.returncode == 0, done.stderr
    assert [result["verdict"] for result in records(done.stdout, "result")] == ["pass"] * 546


def test_deep_random_passes_with_every_state_update_known(cli, data):
    done = cli("run", data / "configs/deep_random.json", "--suite", 1)
    assert done.returncode == 0, done.stderr
    updates = [step["outputs"].get("stateUpdate") for step in records(done.stdout, "step")]
    assert sum(isinstance(update, list) for update in updates) == 2 * 101
