"""Find every field of a batch of messages, and read each as one flat array."""

from typing import Any

import numpy as np
import pyarrow as pa

from graphetl.arrays.memory import empty
from graphetl.arrays.scattered import ScatteredRows
from graphetl.arrays.segments import NOTHING, counts_of, offsets_of
from graphetl.arrays.types import I64, Mask
from graphetl.arrays.values import Texts
from graphetl.wire import read_kernels as kernels
from graphetl.wire.field_table import FieldTable, Path
from graphetl.wire.messages import BadMessage, Messages
from graphetl.wire.proto import ROOT, tag_of

_TEXT_TAG = tag_of(ROOT.file.message_types_by_name["BytesList"].fields[0])


class Fields:
    """A batch of messages in which every field of a table has been located.

    The methods that read a list take `offsets`, which is [messages + 1] and says how many items each message must
    have. Anything unexpected raises `BadMessage`, also what is valid but not written as graphetl writes it.
    """

    def __init__(self, messages: Messages, table: FieldTable) -> None:
        self._messages = messages
        self._table = table
        self.count = len(messages)
        self.zeros = np.zeros(self.count, np.int64)
        # Each is [fields, messages], and holds addresses. Both are 0 where a message lacks a field.
        self._starts, self._stops = np.zeros((2, len(table.rows), self.count), np.int64)
        self._starts[0] = messages.starts
        self._stops[0] = messages.stops
        first_bad = kernels.locate(table.table, table.keys, self.count, self._starts.ravel(), self._stops.ravel())
        _raise_for(first_bad, ("its framing",))

    def __reduce__(self) -> tuple[Any, ...]:
        """The spans are addresses, so a copy has to find its own."""
        return Fields, (self._messages, self._table)

    def _spans(self, path: Path) -> tuple[I64, I64]:
        row = self._table.rows[path]
        return self._starts[row], self._stops[row]

    def has(self, path: Path) -> Mask:
        """Whether each message has the field."""
        return self._stops[self._table.rows[path]] > 0

    def require(self, is_sound: Mask, path: Path) -> None:
        """Raise for the first message that is not sound, and blame the field at `path`."""
        if not is_sound.all():
            _raise_for(int(is_sound.argmin()), path)

    def count_numbers(self, path: Path) -> I64:
        """The length of a list of whole numbers, in each message."""
        counts = np.empty(self.count, np.int64)
        kernels.count_numbers(*self._spans(path), counts)
        return counts

    def count_texts(self, path: Path) -> I64:
        """The length of a list of strings, in each message."""
        counts = np.empty(self.count, np.int64)
        _raise_for(kernels.count_texts(*self._spans(path), _TEXT_TAG, counts), path)
        return counts

    def scalars(self, path: Path) -> I64:
        """A field that is one whole number, as [messages]. It is 0 where it is absent."""
        is_present = self.has(path)
        values = self.zeros.copy()
        values[is_present] = self.numbers(path, offsets_of(is_present))
        return values

    def numbers(
        self, path: Path, offsets: I64, *, bases: I64 | None = None, bounds: I64 = NOTHING, out: I64 | None = None
    ) -> I64:
        """The lists of whole numbers, joined. They are written to `out`, if it is given.

        Those of message i get bases[i] added. With `bounds`, they must then lie in bases[i]:bounds[i].
        """
        starts, stops = self._spans(path)
        if out is None:
            self.require(counts_of(offsets) <= stops - starts, path)  # before a false count is allocated
            out = empty(offsets[-1])
        if bases is None:
            bases = self.zeros
        _raise_for(kernels.get_numbers(starts, stops, offsets, bases, bounds, out), path)
        return out

    def floats(self, path: Path, offsets: I64, dim: int, dtype: str) -> ScatteredRows:
        """The lists of floats, as rows of `dim` that stay in the messages. Here `offsets` counts rows."""
        starts, stops = self._spans(path)
        self.require(stops - starts == counts_of(offsets) * dim * np.dtype(dtype).itemsize, path)
        return ScatteredRows(starts, offsets, dim, np.dtype(dtype), self._messages)

    def texts(self, path: Path, offsets: I64, width: int = 1) -> Texts:
        """The lists of strings, joined, and `width` to a row. They must be UTF-8."""
        starts, stops = self._spans(path)
        field_sizes = stops - starts
        self.require(counts_of(offsets) <= field_sizes, path)  # before a false count is allocated
        text_offsets = empty(offsets[-1] + 1)
        data = empty(field_sizes.sum(), np.uint8)
        _raise_for(kernels.get_texts(starts, stops, _TEXT_TAG, offsets, text_offsets, data), path)
        texts = Texts(text_offsets, data[: text_offsets[-1]], width)
        try:
            texts.to_arrow().validate(full=True)
        except pa.ArrowInvalid:
            message = int(np.searchsorted(offsets, _first_not_utf8(texts), "right")) - 1
            raise BadMessage(message, f"{'.'.join(path)} is not UTF-8") from None
        return texts

    def targets(self, path: Path, target_offsets: I64, edge_offsets: I64, out: I64) -> None:
        """Write each edge's target to `out`, in the batch's node numbers. `path` names a CSR's running totals."""
        running_totals = self.numbers(path, target_offsets, bases=edge_offsets)
        _raise_for(kernels.get_targets(running_totals, target_offsets, edge_offsets, out), path)


def _raise_for(first_bad: int, path: Path) -> None:
    """Raise for what a kernel returned: the first message that is wrong, or -1 if none is."""
    if first_bad >= 0:
        field = ".".join(path).removesuffix(".value")
        raise BadMessage(first_bad, f"{field} is damaged, or does not fit the rest")


def _first_not_utf8(texts: Texts) -> int:
    def survives_decoding(index: int) -> bool:
        content = texts.data[texts.offsets[index] : texts.offsets[index + 1]].tobytes()
        return texts.item(index).encode() == content

    return next(index for index in range(len(texts.offsets) - 1) if not survives_decoding(index))
