import json
import pickle

from mls_driver.transcript.writer import Spool, encode


def test_a_line_is_ascii_whatever_it_holds():
    assert encode({"a": "é\n\x1b\ud800"}) == b'{"a":"\\u00e9\\n\\u001b\\ud800"}\n'
    for code in range(256):
        record = {"a": chr(code)}
        assert encode(record) == json.dumps(record, separators=(",", ":")).encode() + b"\n"


def test_a_large_spool_moves_to_disk_and_keeps_its_order(tmp_path):
    records = [{"n": n, "data": "ab" * 5000} for n in range(200)]
    spool = Spool(str(tmp_path))
    for record in records:
        spool.add(record)
    packed = pickle.dumps(spool)
    assert len(packed) < 300_000
    assert list(pickle.loads(packed)) == records
    spool.discard()
    assert not list(tmp_path.iterdir())
