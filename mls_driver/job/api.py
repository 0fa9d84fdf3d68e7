"""Jobs from Python. docs/python.md describes it.

It prints nothing and leaves the process as it found it: no signal handler, no setting of the
garbage collector, no fork. Bad input raises `InputError`.
"""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

from mls_driver.clients.spec import DEFAULT_TIMEOUT
from mls_driver.errors import InputError
from mls_driver.job.clients import ClientSetup
from mls_driver.job.loop import Controls, Loop
from mls_driver.job.results import Collector, JobResult
from mls_driver.job.runs import run_work
from mls_driver.job.sinks import JsonLines, check_outputs
from mls_driver.job.work import Sink, Work
from mls_driver.job.workload import Workload
from mls_driver.output import open_output
from mls_driver.run.case import Options
from mls_driver.run.selection import Selection

File = str | os.PathLike[str]


class JobOptions(TypedDict, total=False):
    """Each is the option of the command line that has the same name."""

    clients: Mapping[str, str]  # a spec for each label
    launch: Mapping[str, str]  # a command for each label
    profiles: Sequence[File]
    timeout: float
    scripts: Sequence[str]
    tags: Sequence[str]
    suites: Sequence[int]
    handshake: Literal["public", "private", "both"]
    assign: Literal["pairwise", "all", "random", "solo"]
    pins: Mapping[str, str]
    shard: str
    seed: int
    jobs: int
    fail_fast: bool
    referee: bool
    rpc: bool
    baseline: File
    write_baseline: File
    output: File


def run_scripts(*files: File, **options: Unpack[JobOptions]) -> JobResult:
    """As `mls-driver run`: script files or a harness, and with neither the bundled scripts."""
    return _run([os.fspath(file) for file in files], (), _Request.of(options))


def run_script(
    script: str | Sequence[Mapping[str, Any]], **options: Unpack[JobOptions]
) -> JobResult:
    """One script, in shorthand or as a list of steps."""
    return _run(
        (), [script if isinstance(script, str) else json.dumps(script)], _Request.of(options)
    )


def run_conformance(
    *files: File, thorough: bool = False, strict: bool = False, **options: Unpack[JobOptions]
) -> JobResult:
    """As `mls-driver test`."""
    from mls_driver.job.conformance import ConformanceWorkload, conformance_work

    job, names = _Request.of(options), [os.fspath(file) for file in files]
    workload = ConformanceWorkload(names, job.setup, job.selection, job.baseline, thorough)
    check_outputs(job.output, job.controls.write_baseline, workload.inputs)
    with workload.open() as clients:
        fail_fast = job.controls.fail_fast
        return job.do(conformance_work(workload, clients, job.options, strict, fail_fast))


def _run(files: Sequence[str], shorthands: Sequence[str], job: "_Request") -> JobResult:
    workload = Workload(files, shorthands, job.setup, job.selection, job.baseline)
    check_outputs(job.output, job.controls.write_baseline, workload.inputs)
    with workload.plan(job.options.seed) as plan:
        return job.do(run_work(workload, plan, job.options, job.controls.fail_fast))


@dataclass(frozen=True)
class _Request:
    setup: ClientSetup
    selection: Selection
    options: Options
    controls: Controls
    baseline: Path | None
    output: Path | None

    @classmethod
    def of(cls, given: JobOptions) -> "_Request":
        _check(given)
        setup = ClientSetup(
            _assignments(given.get("clients", {})),
            _assignments(given.get("launch", {})),
            profiles=[Path(file) for file in given.get("profiles", ())],
            timeout=given.get("timeout", DEFAULT_TIMEOUT),
        )
        selection = Selection.from_options(
            _assignments(given.get("pins", {})),
            given.get("shard"),
            scripts=tuple(given.get("scripts", ())),
            tags=tuple(given.get("tags", ())),
            suites=tuple(given.get("suites", ())),
            handshake=given.get("handshake"),
            assign=given.get("assign"),
        )
        seed = given.get("seed", int.from_bytes(os.urandom(4)))
        options = Options(seed, given.get("referee", True), given.get("rpc", False))
        to_write = _path(given.get("write_baseline"))
        controls = Controls(given.get("jobs"), given.get("fail_fast", False), to_write)
        baseline, output = _path(given.get("baseline")), _path(given.get("output"))
        return cls(setup, selection, options, controls, baseline, output)

    def do(self, work: Work) -> JobResult:
        loop, collector = Loop(work, self.controls), Collector(work.header)
        sinks: list[Sink] = [collector]
        with ExitStack() as stack:
            if self.output:
                stream = stack.enter_context(open_output(self.output, live=True))
                sinks.append(JsonLines(stream, work.header))
            return collector.result(loop.run(sinks))


_WORDS = {
    "handshake": ("public", "private", "both"),
    "assign": ("pairwise", "all", "random", "solo"),
}


def _check(given: Mapping[str, Any]) -> None:
    """The mistakes that would otherwise run some other job than the one that was meant."""
    for key, value in given.items():
        if key not in JobOptions.__annotations__:
            raise TypeError(f"unknown option {key!r}: use {', '.join(JobOptions.__annotations__)}")
        if key in ("clients", "launch", "pins") and not isinstance(value, Mapping):
            raise TypeError(f"{key} takes a dict, such as {{'mine': ...}}")
        is_list = isinstance(value, Sequence) and not isinstance(value, str)
        if key in ("profiles", "scripts", "tags", "suites") and not is_list:
            raise TypeError(f"{key} takes a list, such as [{value!r}]")
        if key in _WORDS and value not in _WORDS[key]:
            raise InputError(f"{key}: {value!r} is not one of {', '.join(_WORDS[key])}")
        if key in ("jobs", "timeout") and not value > 0:
            raise InputError(f"{key}: {value!r} is not above zero")


def _assignments(values: Mapping[str, str]) -> list[str]:
    return [f"{name}={value}" for name, value in values.items()]


def _path(file: File | None) -> Path | None:
    return None if file is None else Path(file)
