import json

import pytest

from mls_driver.clients.profiles import Profiles
from mls_driver.errors import InputError


def profiles(tmp_path, **entries):
    path = tmp_path / "mine.json"
    path.write_text(json.dumps({"profiles": entries}))
    return Profiles([path])


def test_an_unknown_server_gets_one_call_at_a_time():
    profile = Profiles().for_name("never heard of it")
    assert (profile.id, profile.concurrent_calls, profile.concurrent_runs) == (
        "cautious",
        False,
        False,
    )


def test_a_name_that_varies_with_the_port_is_recognised():
    assert Profiles().for_name("Wickr MLS on port 50009").id == "mls-rs"


def test_a_users_file_adds_profiles_and_changes_only_the_keys_it_has(tmp_path):
    mine = {"name": "Mine .*", "unsupported": ["^Export ABORTED todo"]}
    known = profiles(tmp_path, mine=mine, mlspp={"concurrent_calls": True})
    assert known.for_name("Mine 1.0").says_unsupported("Export", "ABORTED", "todo")
    assert not known.for_name("Mine 1.0").says_unsupported("Commit", "ABORTED", "todo")
    assert known.for_name("mlspp").concurrent_calls
    assert known.for_name("mlspp").limits == Profiles().for_name("mlspp").limits


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ({"name": "x", "concurent_calls": True}, "key concurent_calls: unknown key"),
        ({"name": "x", "concurrent_calls": "yes"}, "expected true or false"),
        ({"name": "("}, "not a regular expression"),
        ({"name": "x", "key_encodings": ["pem"]}, "'pem' is not one of"),
        ({"name": "x", "limits": [{"reason": "any failure"}]}, "a limit needs a reason, and"),
        (
            {"name": "x", "limits": [{"reason": "r", "situation": "?"}]},
            r"limits\[0\], key situation",
        ),
        ({}, "needs a name"),
        ([], "expected an object"),
    ],
)
def test_a_bad_profile_names_the_file_the_place_and_the_cause(tmp_path, entry, problem):
    with pytest.raises(InputError, match=f"mine.json: profile mine.*{problem}"):
        profiles(tmp_path, mine=entry)
