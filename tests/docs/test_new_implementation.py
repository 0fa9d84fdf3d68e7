"""The stages of docs/new-implementation.md, tried with a server that has only those RPCs."""

import re
import shlex
import sys
from pathlib import Path

from mls_driver.interface import RPCS
from tests.driving import ROOT
from tests.recordings import load

PAGE = (ROOT / "docs/new-implementation.md").read_text("utf-8")
STAGES = [re.findall(r"`(\w+)`", row) for row in re.findall(r"^\| \d\. .*? \|(.*?)\|", PAGE, re.M)]


def test_the_stages_hold_every_rpc_once():
    assert sorted(rpc for stage in STAGES for rpc in stage) == sorted(RPCS)


def test_the_first_stages_test_what_the_page_says(cli, tmp_path):
    faults = ["welcome-signature", "remove-blank-leaf"]
    passed = []
    for count in (1, 2):
        rpcs = [rpc for stage in STAGES[:count] for rpc in stage]
        server = shlex.join([sys.executable, str(Path(__file__).with_name("partial_server.py"))])
        launch = f"mine={server} {{port}} {' '.join(rpcs)}"
        chosen = [word for fault in faults for word in ("--script", f"faults/{fault}")]
        output = tmp_path / f"{count}.jsonl"
        done = cli("test", "--launch", launch, "--suite", 1, *chosen, "-o", output)
        assert done.returncode == 0, done.stderr
        cells = [record for record in load(output) if record["type"] == "fault"]
        passed.append(sorted(cell["fault"] for cell in cells if cell["verdict"] == "pass"))
    assert passed == [faults[:1], sorted(faults)]
