import pytest

from tests.recordings import STORED_FAULTS, load, record, save, story


@pytest.fixture(scope="session")
def markup():
    return (
        '=1+1;=2</script><img src=x onerror="window.pwned=1"><!-- ]]> &amp;'
        " | `a` **b** [c](http://d.example) www.e.example _f_ $g$ \\| \x1b[2J\n# h"
    )


@pytest.fixture(scope="session")
def mixed(cli, tmp_path_factory):
    """A correct client with one that never sends a path."""
    clients = ("--client", "good=builtin", "--client", "bad=builtin:missing-path")
    return record(cli, tmp_path_factory.mktemp("mixed"), story(), *clients)


@pytest.fixture(scope="session")
def marked_up(mixed, markup, tmp_path_factory):
    """Runs and faults with markup in every text that a client or a script supplies."""
    runs, faults = load(mixed), load(STORED_FAULTS)
    runs[0]["clients"][markup] = runs[0]["clients"].pop("bad") | {"name": markup}
    faults[0]["clients"] = {markup: runs[0]["clients"][markup]}
    for x in runs:
        if x["type"] == "run":
            x["script"] = markup
            x["actors"] = {a: markup if c == "bad" else c for a, c in x["actors"].items()}
        elif x["type"] == "step":
            x["label"], x["notes"] = markup, [{"message": markup}]
        elif x["type"] == "result" and x["verdict"] == "fail":
            x |= {key: markup for key in ("blame", "client", "sender") if x.get(key) == "bad"}
            x |= dict.fromkeys(("message", "log", "found", "section"), markup)
    faults[1] |= {"client": markup, "outcome": "accepted", "verdict": "fail", "message": markup}
    faults[2] |= {"client": markup}
    folder = tmp_path_factory.mktemp("markup")
    return save(folder / "runs.jsonl", runs), save(folder / "faults.jsonl", faults)
