from random import Random

import pytest

from mls_driver.builtin.service import Service
from mls_driver.interface import RPCS, CallError, from_json, pb
from mls_driver.script.load import dump_script, load_library
from tests.groups import Altered, environment, play


def library(*configs):
    scripts = (script for file in load_library() for script in file.scripts)
    return [dump_script(script) for script in scripts if script.config in configs]


def test_the_library_reaches_every_rpc():
    called = {"Name", "SupportedCiphersuites"}  # asked before any run
    for steps in library("basic", "external", "extensions", "psks", "resumption", "conflicts"):
        records, result = play(steps, rpc=True)
        assert result["verdict"] == "pass"
        called |= {call["rpc"] for record in (*records, result) for call in record["calls"]}
    assert called == set(RPCS)


def damage(request, random):
    """The request with one field changed."""
    request = type(request).FromString(request.SerializeToString())
    field = random.choice(request.DESCRIPTOR.fields)
    value = getattr(request, field.name)
    if isinstance(value, bytes) and value:
        at = random.randrange(len(value))
        rest = value[at + 1 :] if random.random() < 0.8 else b""
        setattr(request, field.name, value[:at] + random.randbytes(1) + rest)
    elif field.type == field.TYPE_UINT32 and isinstance(value, int):
        setattr(request, field.name, random.choice([0, 1, 2, 3, 8, 70000, 2**32 - 1]))
    else:
        request.ClearField(field.name)
    return request


@pytest.mark.parametrize("handshake", ["public", "private"])
def test_a_damaged_request_is_refused_cleanly_and_changes_nothing(handshake):
    """Each request is first tried damaged, on a service that has had the same history."""
    random, refused = Random(handshake), 0
    for steps in library("external", "resumption", "psks")[::3]:
        history = []

        def record(rpc, request, call, history=history):
            history.append((rpc, request, call(rpc, request)))
            return history[-1][2]

        client, seeds = Altered("a", record), []
        session = client.session
        client.session = lambda seed, s=session, seeds=seeds: seeds.append(seed) or s(seed)
        play(steps, default=client, handshake=handshake)
        stream = Random(seeds[0])
        service = Service(type(environment())(stream.randbytes))
        for rpc, request, response in history:
            for _ in range(4):
                before = stream.getstate(), service.store._last
                held = {id: (value, dict(vars(value))) for id, value in service.store._held.items()}
                try:
                    service.call(rpc, damage(request, random))
                except CallError:
                    refused += 1
                    assert {id: (v, vars(v)) for id, v in service.store._held.items()} == held
                # Undo a damaged request that was still valid.
                stream.setstate(before[0])
                service.store._last = before[1]
                service.store._held = {id: value for id, (value, _) in held.items()}
                for value, fields in held.values():
                    vars(value).update(fields)
            assert service.call(rpc, request) == response
    assert refused > 300


def test_free_takes_every_kind_of_id_and_forgets_it():
    service = Service(environment())

    def call(rpc, **fields):
        return service.call(rpc, from_json(RPCS[rpc].request, fields))

    state = call("CreateGroup", cipher_suite=1, group_id="00").state_id
    ids = [state, call("CreateKeyPackage", cipher_suite=1).transaction_id]
    ids.append(call("CreateExternalSigner", cipher_suite=1).signer_id)
    assert len(service.store) == 3
    for id in ids:
        call("Free", state_id=id)
    assert len(service.store) == 0
    with pytest.raises(CallError, match="NOT_FOUND"):
        call("StateAuth", state_id=state)


def test_an_unknown_suite_is_unsupported():
    with pytest.raises(CallError) as caught:
        Service(environment()).call("CreateGroup", pb.CreateGroupRequest(cipher_suite=77))
    assert caught.value.kind == "unsupported"
