import json
import subprocess
import sys

import pytest
from google.protobuf import descriptor_pb2

from mls_driver.interface import RPCS, from_json, pb, to_json
from tests.driving import ROOT


def compile_proto(folder, out):
    protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{folder}", f"-o{out}"]
    subprocess.run([*protoc, "mls_client.proto"], check=True)
    return descriptor_pb2.FileDescriptorSet.FromString(out.read_bytes()).file[0]


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """proto/mls_client.proto, as protoc reads it."""
    return compile_proto(ROOT / "proto", tmp_path_factory.mktemp("proto") / "set")


def outline(file):
    def type_of(field):
        name = field.type_name.split(".")[-1] or field.Type.Name(field.type)[5:].lower()
        return "repeated " * (field.label == field.LABEL_REPEATED) + name

    (service,) = file.service
    return {
        "package": file.package,
        "service": service.name,
        "rpcs": {
            m.name: [m.input_type.split(".")[-1], m.output_type.split(".")[-1]]
            for m in service.method
        },
        "messages": {
            m.name: {f.name: [f.number, type_of(f)] for f in m.field} for m in file.message_type
        },
    }


def test_the_proto_is_the_standard_interface(compiled, data, tmp_path):
    """The data has the working group's .proto file, or an outline of it."""
    if (data / "proto").is_dir():
        standard = outline(compile_proto(data / "proto", tmp_path / "set"))
    else:
        standard = json.loads((data / "interface.json").read_text())
    assert outline(compiled) == standard


def test_the_generated_module_is_current(compiled):
    generated = descriptor_pb2.FileDescriptorProto.FromString(pb.DESCRIPTOR.serialized_pb)
    assert outline(generated) == outline(compiled)
    assert len(RPCS) == 34


def test_a_message_survives_a_transcript():
    inner = pb.ProposalDescription(
        proposal_type=b"add", extensions=[pb.Extension(extension_type=3)]
    )
    request = pb.CommitRequest(state_id=7, by_reference=[b"\1", b""], by_value=[inner])
    assert from_json(pb.CommitRequest, json.loads(json.dumps(to_json(request)))) == request


@pytest.mark.parametrize("fields", [{"nope": 1}, {"state_id": "x"}, {"by_reference": ["zz"]}, []])
def test_other_json_is_refused(fields):
    with pytest.raises(ValueError):
        from_json(pb.CommitRequest, fields)
