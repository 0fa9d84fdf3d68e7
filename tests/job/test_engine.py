import os
import time
from contextlib import closing
from itertools import count, islice

import pytest

from mls_driver.job import dispatch
from mls_driver.job.clients import ClientSetup
from mls_driver.job.engine import AHEAD, Engine, spread
from mls_driver.job.loop import Loop
from mls_driver.job.results import Collector
from mls_driver.job.runs import run_work
from mls_driver.job.workload import Workload
from mls_driver.run.case import Options
from mls_driver.run.selection import Selection
from tests.driving import alive, group, launch, write_scripts


@pytest.fixture(autouse=True)
def only_workers(monkeypatch):
    """Every task goes to one of two worker processes, whatever the machine."""
    monkeypatch.setattr(dispatch, "cores", lambda: 2)
    monkeypatch.setattr(dispatch, "COST_OF_A_PROCESS", 1e-9)
    monkeypatch.setattr(dispatch, "MAIN_ONLY_DISPATCHES", 2)
    start = dispatch.Dispatcher.start

    def start_and_wait(self):
        start(self)
        while not all(worker.ready for worker in self._workers):
            time.sleep(0.02)

    monkeypatch.setattr(dispatch.Dispatcher, "start", start_and_wait)


def slow_first(number):
    time.sleep(0.3 if number == 0 else 0)
    return number, os.getpid()


def test_results_keep_their_order_and_the_workers_end_with_the_job():
    taken = count()
    with closing(spread(slow_first, taken, cost=1)) as results:
        numbers, pids = zip(*islice(results, 10), strict=True)
    assert numbers == tuple(range(10))
    assert next(taken) <= 10 + 4 * AHEAD
    assert len(set(pids) - {os.getpid()}) == 2
    assert not any(map(alive, pids))


def test_an_exception_reaches_the_caller():
    with pytest.raises(ValueError, match="invalid literal"):
        list(spread(int, ["1", "x"], cost=1))


def test_a_dead_worker_is_reported():
    with pytest.raises(OSError, match="it died"):
        list(spread(os._exit, [1, 1], cost=1))


def test_a_small_job_starts_no_process(monkeypatch):
    monkeypatch.undo()
    with Engine({}, {}, cost=100) as engine:
        assert not engine._dispatcher._workers


def on_workers(tmp_path, server, **scripts):
    file = write_scripts(tmp_path / "s.json", **scripts)
    setup = ClientSetup(launches=launch("x", *server)[1:], copies=1)
    workload = Workload([str(file)], (), setup, Selection(handshake="public"))
    with workload.plan(1) as plan:
        work = run_work(workload, plan, Options(1))
        collector = Collector(work.header)
        return collector.result(Loop(work).run([collector]))


def test_a_crash_falls_on_its_cause_across_processes(tmp_path):
    bystanders = {f"ok{n}": group("dawdle") for n in range(4)}
    job = on_workers(tmp_path, [], bad=group("crash"), **bystanders)
    assert [run.verdict for run in job.runs] == ["error", "pass", "pass", "pass", "pass"]
    assert "exited with status 3" in job.runs[0].message
    assert "out of cheese" in job.runs[0].record["log"]
    assert [finding.id for finding in job.findings] == ["x/crashes/CreateKeyPackage"]


def test_processes_take_turns_at_a_server_whose_calls_must_not_overlap(tmp_path):
    scripts = {f"s{n}": group("bob") for n in range(12)}
    assert on_workers(tmp_path, ["--serial", "--name", "mlspp"], **scripts).passed
