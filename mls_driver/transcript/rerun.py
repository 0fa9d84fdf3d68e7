"""The shell command that repeats one run, trial or finding of a transcript."""

import glob
import shlex
import string
from collections.abc import Mapping
from typing import Any

from mls_driver.mls.numbering import show_number
from mls_driver.transcript.findings import Finding

CAST_LETTERS = string.ascii_lowercase
_MAX_PINS = 10


def rerun_command(header: Mapping[str, Any], run: Mapping[str, Any]) -> str:
    """One line, safe to paste into a shell whatever the names hold."""
    if isinstance(header.get("fuzz"), dict) and "path" not in run:
        return _fuzz_command(header, run)
    actors: Mapping[str, str] = run["actors"]
    labels = list(dict.fromkeys(actors.values()))
    words = ["mls-driver", "run", *_script_words(run)]
    words += ["--suite", show_number(run["suite"]), "--handshake", str(run["handshake"])]
    words += client_words(header, labels)
    if len(actors) > _MAX_PINS and 1 < len(labels) <= len(CAST_LETTERS):
        words += ["--cast", "".join(CAST_LETTERS[labels.index(x)] for x in actors.values())]
    elif len(labels) > 1:
        words += [word for pin in actors.items() for word in ("--pin", "=".join(pin))]
    words += [word for choice in run.get("choices", ()) for word in ("--choice", str(choice))]
    return shell_line(words + _setting_words(header))


def fault_command(header: Mapping[str, Any], trial: Mapping[str, Any]) -> str:
    words = [
        "mls-driver",
        "faults",
        "--fault",
        trial["fault"],
        "--suite",
        show_number(trial["suite"]),
    ]
    words += ["--handshake", trial["handshake"], *client_words(header, [trial["client"]])]
    if header.get("strict"):
        words.append("--strict")
    return shell_line(words + [word for word in _setting_words(header) if word != "--no-referee"])


def finding_command(header: Mapping[str, Any], finding: Finding) -> str:
    """For its smallest case. An incident has none, so it takes the whole job."""
    if "fault" in finding.case:
        return str(finding.result.get("rerun", ""))
    if finding.case:
        return rerun_command(header, finding.case)
    words = ["mls-driver", "test", *client_words(header, [finding.client])]
    return shell_line(words + _setting_words(header))


def _fuzz_command(header: Mapping[str, Any], run: Mapping[str, Any]) -> str:
    """A scenario with no file is drawn again: it is the only one in this shard."""
    count, fuzz = str(run["run"] + 1), header["fuzz"]
    suites = fuzz["suites"] if isinstance(fuzz.get("suites"), list) else ()
    words = ["mls-driver", "fuzz", "--runs", count, "--shard", f"{count}/{count}"]
    words += [word for suite in suites for word in ("--suite", str(suite))]
    words += ["--handshake", str(fuzz.get("handshake", "both"))]
    return shell_line(
        words + client_words(header, list(header["clients"])) + _setting_words(header)
    )


def client_words(header: Mapping[str, Any], labels: list[str]) -> list[str]:
    """The options that name these clients. Sorts `labels` as the command line will see them."""
    clients = header.get("clients", {})
    labels.sort(key=lambda label: "launch" in clients.get(label, {}))
    words = []
    for label in labels:
        client = clients.get(label, {})
        if "launch" in client:
            place = client.get("directory")
            prefix = f"env -C {shlex.quote(str(place))} " if place else ""
            words += ["--launch", f"{label}={prefix}{client['launch']}"]
        else:
            spec = str(client.get("spec", "HOST:PORT"))
            words += ["--client", spec if spec == label else f"{label}={spec}"]
    return [] if words == ["--client", "builtin"] else words


def shell_line(words: list[str]) -> str:
    return " ".join(map(_quote, words))


def _script_words(run: Mapping[str, Any]) -> list[str]:
    if "shorthand" in run:
        return ["-e", str(run["shorthand"])]
    path = str(run.get("path", ""))
    if not path:
        return ["--script", glob.escape(f"{run['config']}/{run['script']}")]
    file = f"./{path}" if path.startswith("-") else path
    return [file, "--script", glob.escape(str(run["script"]))]


def _setting_words(header: Mapping[str, Any]) -> list[str]:
    settings = header.get("settings", {})
    words = [word for path in settings.get("profiles", ()) for word in ("--profiles", str(path))]
    if "timeout" in settings:
        words += ["--timeout", str(settings["timeout"])]
    if not settings.get("referee", True):
        words.append("--no-referee")
    if header.get("seed") is not None:
        words += ["--seed", str(header["seed"])]
    return words


def _quote(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    # A control character would act on the terminal that shows the command.
    data = word.encode(errors="backslashreplace")
    plain = (string.ascii_letters + string.digits).encode()
    return "$'" + "".join(chr(b) if b in plain else f"\\{b:03o}" for b in data) + "'"
