"""What a receiver checks of a message. Each is tried after the sound message has been read, so
that nothing remembered from that one can vouch for it.
"""

from dataclasses import replace

import pytest

from mls_driver.mls import framing, rules
from mls_driver.mls.environment import Hooks
from mls_driver.mls.policy import CLIENT
from tests.groups import broken_rule, environment, make_group


@pytest.mark.parametrize(
    ("hooks", "rule"),
    [
        ({"content": lambda c: c.replace(group_id=b"other")}, rules.GROUP_ID),
        ({"content": lambda c: c.replace(epoch=2)}, rules.EPOCH),
        ({"content": lambda c: c.replace(sender=framing.member(3))}, rules.SENDER_LEAF),
        ({"content": lambda c: c.replace(sender=framing.member(2))}, rules.SIGNATURE),
        ({"signed_content": lambda s: s.replace(signature=bytes(64))}, rules.SIGNATURE),
        ({"private_content": lambda c: c.replace(padding=b"\0\1")}, rules.PADDING),
        ({"sender_data": lambda d: d.replace(generation=1)}, rules.CONTENT),
        ({"sender_data": lambda d: d.replace(reuse_guard=b"abcd")}, rules.CONTENT),
        ({"message": lambda m: m.replace(authenticated_data=b"x")}, rules.CONTENT),
        ({"message": lambda m: m.replace(encrypted_sender_data=bytes(28))}, rules.SENDER_DATA),
    ],
)
def test_a_private_message(hooks, rule):
    sender, reader, _ = make_group(3)
    _, sound = replace(sender, env=environment(1)).protect(b"hi", b"aad")
    _, content = reader.unprotect(sound)
    assert (content.application_data, content.authenticated_data) == (b"hi", b"aad")
    _, message = replace(sender, env=environment(1, hooks=Hooks(**hooks))).protect(b"hi", b"aad")
    assert broken_rule(reader.unprotect, message) is rule


def test_zero_padding_is_ignored():
    sender, reader = make_group(2)
    hooks = Hooks(private_content=lambda content: content.replace(padding=bytes(100)))
    _, message = replace(sender, env=environment(hooks=hooks)).protect(b"hi")
    _, opened = reader.epoch.unprotect(message, CLIENT)
    assert (opened.signed.content.application_data, opened.padding) == (b"hi", bytes(100))


@pytest.mark.parametrize(
    ("encrypt", "secret", "rule"),
    [(False, "membership_key", rules.MEMBERSHIP_TAG), (True, "encryption_secret", rules.CONTENT)],
)
def test_a_member_with_a_wrong_secret_cannot_read_what_another_has_read(encrypt, secret, rule):
    sender, reader, wrong = make_group(3, encrypt=encrypt)
    _, message = sender.propose_update()
    assert message in reader.handle_proposals([message]).proposals
    setattr(wrong.epoch.secrets, secret, bytes(32))
    assert broken_rule(wrong.handle_proposals, [message]) is rule
