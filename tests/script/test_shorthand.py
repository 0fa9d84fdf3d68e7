import random

import pytest

from mls_driver.errors import InputError
from mls_driver.script.load import load_shorthand


def outline(text):
    return [
        f"{step.actor} {step.action}" + ("!" if step.expect.outcome == "refuse" else "")
        for step in load_shorthand(text).steps
    ]


def test_a_removed_member_reads_before_its_removal_and_is_not_handed_it():
    text = "Cab;Sa:1;Dab;Sa2;Eb:1,!2"
    assert outline(text) == [
        *("a createGroup", "b createKeyPackage", "a fullCommit"),
        *("a protect", "b unprotect", "a fullCommit", "a protect", "b unprotect!"),
    ]
    steps = load_shorthand(text).steps
    assert (steps[4].ciphertext, steps[5].members, steps[7].ciphertext) == (3, (), 6)


@pytest.mark.parametrize("text", ["CS", "Basic:CS", "Cab;Sa;Eb", " Cab ;\nSa1; Eb:1, ;Eb1;"])
def test_defaults_names_and_spacing(text):
    assert load_shorthand(text).steps == load_shorthand("Cab;Sa:1_1;Eb:1_1").steps


@pytest.mark.parametrize("length", [0, 1, 100])
def test_message_length(length):
    assert len(load_shorthand(f"Sa:12_{length}").steps[1].plaintext) == length


def test_an_outsider_tries_with_a_group_of_its_own():
    assert outline("Cab;Sa;Ec:!1")[-2:] == ["c createGroup", "c unprotect!"]


def test_joins_and_updates():
    *_, join, rejoin, proposal, commit = load_shorthand("Cab;Jca;Jbc;Uab").steps
    assert (join.joiner, join.actor, join.members, join.remove_prior) == ("c", "a", ("b",), False)
    assert (rejoin.joiner, rejoin.members, rejoin.remove_prior) == ("b", ("a",), True)
    assert (proposal.action, proposal.actor) == ("updateProposal", "a")
    assert (commit.actor, commit.by_reference) == ("b", (proposal.index,))
    assert commit.members == ("a", "c")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Cab;Xa", 'term 2 ("Xa"): expected a term that starts with'),
        ("Basic:CZ", 'did you mean "Basic:CS"?'),
        ("Ca", "expected the form Cab"),
        ("Cab;Sab", "expected the form Sa"),
        ("Caa", "the two peers must differ"),
        ("Cab;Cba", "a is already in the group"),
        ("Cab;Ccb", "b is in another group"),
        ("Cab;Dac", "a and c are not in a group together"),
        ("Cab;Eb:1", "message 1 has not been sent"),
        ("Cab;Sa:1_5;Eb:1_6", "message 1 was sent with length 5"),
        ("Cab;Sa;Ea", "a sent message 1"),
        ("Cab;Sa;Eb:1,!1", "both to read message 1 and not to"),
        ("Sa:1_99999999999", "longer than the limit"),
        (";", "the script has no steps"),
    ],
)
def test_mistakes(text, message):
    with pytest.raises(InputError) as caught:
        load_shorthand(text)
    assert message in str(caught.value)


def test_any_text_expands_to_valid_steps_or_names_its_bad_term():
    draw = random.Random(2)
    forms = ["C{}{}", "C{}{}", "D{}{}", "J{}{}", "U{}{}", "U{}", "S{}", "S{}2", "E{}", "E{}:!1"]
    loaded = 0
    for _ in range(4000):
        terms = [draw.choice(forms).format(*draw.sample("abcd", 2)) for _ in range(5)]
        text = list(";".join(terms))
        if draw.random() < 0.3:
            text[draw.randrange(len(text))] = draw.choice("!:_,9Sé\0\ud800 ")
        try:
            load_shorthand("".join(text))
            loaded += 1
        except InputError as error:
            assert all(line.startswith("shorthand: term ") for line in error.problems)
    assert loaded > 100
