"""Serialized messages, where they lie in memory."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from graphetl.arrays.types import I64
from graphetl.arrays.values import Texts
from graphetl.errors import DatasetError


class BadMessage(DatasetError):
    """The message at `index` among those that were decoded together is damaged, or does not fit the schema."""

    def __init__(self, index: int, reason: str) -> None:
        super().__init__(index, reason)
        self.index = index
        self.reason = reason

    def __str__(self) -> str:
        return f"message {self.index} is not a GraphFeature of this schema: {self.reason}"


@dataclass(frozen=True, eq=False)
class Messages:
    """Message i is the memory from the address starts[i] to stops[i]. `owner` keeps all that memory alive."""

    starts: I64
    stops: I64
    owner: object

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: int) -> bytes:
        return self.buffer(index).to_pybytes()

    def __reduce__(self) -> tuple[Any, ...]:
        """Addresses mean nothing in a copy, so it gets the bytes."""
        return Messages.of, ([self[index] for index in range(len(self))],)

    @property
    def sizes(self) -> I64:
        """Each message's bytes."""
        return self.stops - self.starts

    def buffer(self, index: int) -> Any:
        """One message as an Arrow buffer, with no copy."""
        return pa.foreign_buffer(self.starts[index], self.stops[index] - self.starts[index], self)

    @staticmethod
    def of(messages: Any) -> "Messages":
        """From bytes, an iterable of bytes, an Arrow or polars column, or `Texts`."""
        if isinstance(messages, bytes | bytearray | memoryview):
            messages = [messages]
        if hasattr(messages, "to_arrow"):
            messages = messages.to_arrow()
        texts = Texts.from_arrow(messages) if isinstance(messages, pa.Array | pa.ChunkedArray) else Texts.of(messages)
        addresses = texts.offsets + texts.data.ctypes.data
        return Messages(addresses[:-1], addresses[1:], texts)
