from random import Random

import pytest

from mls_driver.mls import rules
from mls_driver.mls.codec import DecodeError, Struct, codec_of, interned, read_length, write_length
from mls_driver.mls.messages import MLSMessage, Remove, wrap
from mls_driver.mls.nodes import RATCHET_TREE, ParentNode
from tests.groups import make_group


@pytest.mark.parametrize(
    ("length", "size"), [(0, 1), (63, 1), (64, 2), (16383, 2), (16384, 4), (2**30 - 1, 4)]
)
def test_a_length_takes_its_shortest_form(length, size):
    header = write_length(length)
    assert len(header) == size
    assert read_length(header, 0, size) == (length, size)


@pytest.mark.parametrize(
    ("data", "rule", "offset", "field"),
    [
        ("4001aa0000", rules.LENGTH_MINIMAL, 0, "encryption_key"),
        ("00c0", rules.LENGTH_PREFIX, 1, "parent_hash"),
        ("000006000000010000", rules.SYNTAX, 7, "unmerged_leaves[1]"),
        ("000005", rules.SYNTAX, 3, "unmerged_leaves"),
        ("00000000", rules.TRAILING_BYTES, 3, ""),
    ],
)
def test_an_error_names_its_rule_offset_and_field(data, rule, offset, field):
    with pytest.raises(DecodeError) as caught:
        ParentNode.decode(bytes.fromhex(data))
    assert (caught.value.rule, caught.value.offset, caught.value.field) == (rule, offset, field)


def test_a_presence_byte_is_0_or_1():
    with pytest.raises(DecodeError) as caught:
        codec_of(bytes | None).decode(b"\2\0")
    assert caught.value.rule is rules.PRESENCE


def test_a_struct_is_immutable_and_replace_encodes_afresh():
    remove = Remove.decode(bytes.fromhex("000300000007"))
    with pytest.raises(AttributeError):
        remove.removed = 1
    with pytest.raises(TypeError):
        remove.replace(remved=1)
    assert remove.replace(removed=1).wire.hex() == "000300000001"


def samples():
    first, second, _ = make_group(3)
    committed = first.commit(first.inline(Remove(2)))
    messages = [committed.commit, second.propose_update()[1], second.protect(b"hi")[1]]
    yield from ((MLSMessage.codec, wrap(body)) for body in [*messages, first.group_info()])
    yield RATCHET_TREE, committed.merged.state.tree.wire


def spans(field):
    yield field
    for child in field.children():
        yield from spans(child)


def test_the_field_tree_locates_every_field():
    for codec, data in samples():
        for field in spans(codec.field("", codec.decode(data))):
            assert data[field.offset : field.offset + field.size] == field.codec.write(field.value)


def rebuilt(value):
    """A copy with none of the encodings that parsing stores, at any depth."""
    if isinstance(value, Struct):
        return type(value)(*(rebuilt(getattr(value, name)) for name in value.names))
    return tuple(map(rebuilt, value)) if isinstance(value, tuple) else value


def test_equal_long_strings_become_one_object_and_unequal_ones_stay_apart():
    first, copy = (bytes(bytearray(9000)) for _ in range(2))
    other = first[:4000] + b"\1" + first[4001:]
    assert interned(first) is interned(copy)
    assert interned(other) is other
    assert interned(copy) == copy


def test_damaged_bytes_raise_only_decode_errors_or_encode_back_the_same():
    random, parsed = Random(1), 0
    for codec, data in samples():
        for _ in range(1500):
            at = random.randrange(len(data))
            damaged = data[:at] + random.randbytes(random.randrange(3)) + data[at + 1 :]
            try:
                value = codec.decode(damaged)
            except DecodeError as error:
                assert 0 <= error.offset <= len(damaged)
                continue
            parsed += 1
            assert codec.write(rebuilt(value)) == damaged
    assert parsed > 500
