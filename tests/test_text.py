import pytest

from mls_driver.errors import InputError
from mls_driver.text import printable, read_json


def test_printable_escapes_what_a_terminal_would_act_on():
    assert printable("zoë\x1b[2J\n\u202e\ud800") == "zoë\\x1b[2J\\n\\u202e\\ud800"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{\n "a": [1,\n 2,\n ]}', "line 3, column 3: JSON allows no trailing comma"),
        (b'{"a": 1,\r\n}', "line 1, column 8: JSON allows no trailing comma"),
        (b'{\n  // why\n"a": 1}', 'line 2, column 3: JSON has no comments; use a "comment" key'),
        (b'{"a": 1} /* end */', "line 1, column 10: JSON has no comments"),
        (b"{'a': 1}", "line 1, column 2: JSON needs straight double quotes"),
        ("{\u201ca\u201d: 1}".encode(), "line 1, column 2: JSON needs straight double quotes"),
        ('{"a":\u00a01}'.encode(), "line 1, column 6: JSON does not allow the character U+00A0"),
        (b'{"a": [1', "line 1, column 9: the file ends before"),
        (b'{\n"a": "caf\xe9"}', "line 2: this is not UTF-8 text"),
        (b"```json\n{}", "line 1, column 1: Expecting value, found '```json'"),
        (b" \n", "the file is empty"),
        (b"[" * 500_000, "lists and objects are nested too deeply"),
        (b"9" * 5000, "Exceeds the limit"),
        (b" " * (1 << 20) + b"1", "the file is larger than the limit of 1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_json_gets_its_place_and_cause(tmp_path, content, message):
    path = tmp_path / "f.json"
    path.write_bytes(content)
    with pytest.raises(InputError) as caught:
        read_json(path, limit=1 << 20)
    assert str(caught.value).startswith(f"{path}: {message}")


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_json(tmp_path / "absent.json")


def test_no_file_is_read_without_a_limit():
    with pytest.raises(InputError, match="larger than the limit of 128 MiB"):
        read_json("/dev/zero")


def test_a_transcript_in_place_of_json_is_named(tmp_path):
    (tmp_path / "t").write_text('{"type":"header"}\n{"type":"summary"}\n')
    with pytest.raises(InputError, match="this is a transcript"):
        read_json(tmp_path / "t")
