"""One reply of one client is damaged at random. Whatever follows, nobody else may be blamed."""

from collections import Counter
from random import Random

import pytest

from mls_driver.clients.embedded import Embedded
from mls_driver.explore.generate import Scenarios
from mls_driver.script.load import load_document
from tests.groups import Altered, keyless, play

# Nothing on the wire depends on these, or nothing that a script has to use.
HARMLESS = {"init_priv", "encryption_priv", "signature_priv"}


def damaging(random, nth, hits, then):
    """Damages the client's nth reply that holds bytes, in a rerun as in the run."""
    seed, counts = random.random(), Counter()

    def alter(rpc, request, call):
        response = then(rpc, request, call)
        names = [f.name for f, value in response.ListFields() if isinstance(value, bytes)]
        names = [name for name in names if name not in HARMLESS]
        counts[call] += bool(names)
        if names and counts[call] == nth:
            dice = Random(seed)
            name = dice.choice(names)
            value = getattr(response, name)
            at = dice.randrange(len(value))
            flipped = bytes([value[at] ^ 1 << dice.randrange(8)])
            rest = dice.choice([value[at + 1 :]] * 8 + [b"", value[at:]])
            setattr(response, name, value[:at] + flipped + rest)
            hits.append((rpc, name))
        return response

    return alter


@pytest.mark.parametrize("referee", [True, False])
@pytest.mark.parametrize("keys", [True, False])
def test_only_the_damaging_client_is_blamed(keys, referee, rounds=120):
    random, scenarios, blamed = Random(f"{keys}{referee}"), Scenarios(5), Counter()
    server = (lambda rpc, request, call: call(rpc, request)) if keys else keyless
    damaged = caught = 0
    for _ in range(rounds):
        steps, hits = scenarios.draw().steps, []
        actors = load_document({"scripts": {"s": steps}}, "s").scripts[0].actors
        bad = Altered("bad", damaging(random, random.randint(1, 12), hits, server))
        cast = {actor: bad for actor in actors if random.random() < 0.5}
        good = Embedded("good") if keys else Altered("good", keyless)
        handshake = random.choice(["public", "private"])
        _, result = play(steps, cast, good, handshake, referee=referee)
        assert result.get("blame") != "good", (hits, result)
        assert hits or result["verdict"] == "pass"
        blamed[result.get("blame")] += bool(hits)
        damaged += bool(hits)
        caught += result["verdict"] == "fail"
    # With rule checks off, damage still shows where members disagree or a packet is refused.
    assert caught > damaged // 2
    if referee:
        assert blamed["bad"] > blamed[None]
