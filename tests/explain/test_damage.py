"""Narrowing runs on packets that are known to be wrong, so it has to survive any of them."""

from random import Random

from tests.explain.test_narrowing import NAMES, STEPS
from tests.groups import Altered, play

FIELDS = ("commit", "welcome", "group_info", "ciphertext", "epoch_authenticator", "exported_secret")


def damaging(chance):
    """From some call on, each packet of a reply may have a byte changed, or be cut short."""
    left = [chance.randrange(6, 60)]

    def alter(rpc, request, call):
        response = call(rpc, request)
        left[0] -= 1
        for name in FIELDS:
            data = bytearray(getattr(response, name, b""))
            if data and left[0] < 0 and chance.random() < 0.7:
                data[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
                setattr(response, name, bytes(data[: chance.choice([None] * 5 + [3])]))
        return response

    return Altered("mine", alter)


def test_damaged_replies_give_a_verdict():
    chance, narrowed = Random(0), 0
    for _ in range(40):
        handshake = chance.choice(["public", "private"])
        cast = dict.fromkeys(NAMES, damaging(chance))
        _, result = play(STEPS, cast, handshake=handshake, reruns=False)
        assert result["verdict"] in ("pass", "fail"), result
        narrowed += "first_wrong" in result
    assert narrowed > 10
