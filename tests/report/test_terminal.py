import io

from mls_driver.report.summary import Progress
from tests.driving import ONE_CELL


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_progress_has_a_bar_only_if_the_total_is_known():
    for total, shown in ((200, "[##########..........] 100/200  100 pass"), (0, " s  100 pass")):
        screen = Terminal()
        Progress(total, screen).update(100, {"pass": 100})
        assert screen.getvalue().endswith(shown)


def test_a_script_that_asks_the_impossible_is_at_fault(cli):
    done = cli("run", "-e", "Cab;Dab;Sa;Eb:1", *ONE_CELL)
    assert "at fault  the script" in done.stderr
    assert "At fault: the script" in cli("report", "-", input=done.stdout).stdout
