"""Messages to subgraphs, with the shared features of the build that they come from and of no other."""

from collections.abc import Iterable, Iterator
from typing import Any

from graphetl.errors import DatasetError
from graphetl.records.layout import DatasetSchema
from graphetl.records.subgraphs import Subgraphs
from graphetl.shards.opening import open_files
from graphetl.shards.stored import rebuilt
from graphetl.shards.stores import SharedFeatures
from graphetl.wire.decode import Decoder
from graphetl.wire.messages import Messages


class SharedMessage(bytes):
    """A message whose rows refer to the shared features of the build with this fingerprint."""

    fingerprint: str

    @staticmethod
    def of(content: bytes, fingerprint: str) -> "SharedMessage":
        """The same bytes, marked."""
        message = SharedMessage(content)
        message.fingerprint = fingerprint
        return message


def decode(messages: bytes | Iterable[bytes], schema: DatasetSchema) -> Subgraphs:
    """GraphFeature messages, as bytes or an Arrow column, to one disjoint graph. `schema` is a `Dataset.schema`."""
    given: Any = [messages] if isinstance(messages, bytes) else messages
    given = list(given) if isinstance(given, Iterator | tuple) else given
    if isinstance(given, list):
        for fingerprint in {message.fingerprint for message in given if isinstance(message, SharedMessage)}:
            require_same_build(fingerprint, schema)
    return decoder_for(schema)(Messages.of(given))


def require_same_build(fingerprint: str, schema: DatasetSchema) -> None:
    """Raise unless `schema` has the shared features of this build."""
    if fingerprint != schema.fingerprint:
        raise DatasetError(
            "these samples refer to the shared features of another dataset than the schema's: decode each dataset "
            "with its own schema, or, to mix datasets in a batch, build them with inline features"
        )


def decoder_for(schema: DatasetSchema) -> Decoder:
    """Made once per schema object and process."""
    if "decoder" not in schema.cache:
        stores = shared_features(schema).stores if schema.storage == "shared" else {}
        schema.cache["decoder"] = Decoder(schema, stores)
    return schema.cache["decoder"]


def shared_features(schema: DatasetSchema) -> SharedFeatures:
    """Those that were opened with the dataset, or, for a schema from another process, those in its folder."""
    if features := schema.cache.get("features"):
        return features
    if schema.folder is None:
        raise DatasetError("this shard's features are shared, so it can be decoded only in its place in its dataset")
    files = open_files(schema.folder, None)
    if files.manifest.fingerprint != schema.fingerprint or files.features is None:
        raise rebuilt(schema.folder)
    return files.features
