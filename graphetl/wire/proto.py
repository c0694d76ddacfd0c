"""The message types, from `graph_feature.proto`.

They are loaded into a pool of their own, so that AGL's classes of the same names can live in the same process.
After editing the .proto, run this in its folder:

    python -m grpc_tools.protoc -I. --descriptor_set_out=graph_feature.desc graph_feature.proto
"""

from importlib.resources import files
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.descriptor import Descriptor, FieldDescriptor

_FILES = descriptor_pb2.FileDescriptorSet.FromString(files(__package__).joinpath("graph_feature.desc").read_bytes())
_POOL = descriptor_pool.DescriptorPool()
_POOL.Add(_FILES.file[0])

ROOT: Descriptor = _POOL.FindMessageTypeByName("agl.proto.graph_feature.GraphFeature")  # the outermost message's type
GraphFeature: Any = message_factory.GetMessageClass(ROOT)

MAP_FIELDS = {"dense": "dfs", "sparse_kv": "sp_kvs", "sparse_k": "sp_ks"}  # of `Features`, by the feature's type
LIST_FIELDS = {"float32": "f32s", "float64": "f64s", "int64": "i64s", "string": "raws"}  # of a feature, by its dtype

# Protobuf's wire types: what follows a tag.
_VARINT = 0
_LENGTH_AND_PAYLOAD = 2


def tag_of(field: FieldDescriptor) -> int:
    """The byte with which a field starts: its number, and its wire type. No field's number here needs a second byte."""
    is_varint = field.type in (field.TYPE_INT32, field.TYPE_INT64, field.TYPE_BOOL) and not field.is_packed
    wire_type = _VARINT if is_varint else _LENGTH_AND_PAYLOAD
    return field.number << 3 | wire_type
