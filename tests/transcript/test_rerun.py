import shlex
import subprocess

from mls_driver.transcript.rerun import rerun_command

HEADER = {
    "seed": 7,
    "clients": {
        "a": {"launch": "./server -p {port}", "directory": "my dir"},
        "b": {"spec": "localhost:1"},
        "builtin": {"spec": "builtin"},
    },
}
RUN = {"config": "c", "script": "s", "suite": 1, "handshake": "public", "actors": {"x": "builtin"}}


def test_the_simplest_case_is_short():
    assert rerun_command(HEADER, RUN) == (
        "mls-driver run --script c/s --suite 1 --handshake public --seed 7"
    )


def test_a_shell_gives_back_every_word_as_it_was():
    actor = "x'$(touch no)\n\x1b[2J`y` é"
    run = RUN | {"path": "-odd name.json", "script": "s[1]*", "actors": {actor: "a", "y": "b"}}
    command = rerun_command(HEADER, run)
    assert command.isprintable()
    shown = subprocess.run(["bash", "-c", f"printf '%s\\0' {command}"], capture_output=True)
    words = shown.stdout.decode().split("\0")
    assert words[2:5] == ["./-odd name.json", "--script", "s[[]1][*]"]
    assert f"{actor}=a" in words
    assert "a=env -C 'my dir' ./server -p {port}" in words


def test_a_large_cast_is_lettered_in_the_order_in_which_the_command_line_takes_clients():
    run = RUN | {"actors": {f"m{n}": "ab"[n > 1] for n in range(12)}}
    words = shlex.split(rerun_command(HEADER, run))
    assert words[words.index("--cast") + 1] == "bb" + "a" * 10  # launched clients come last
