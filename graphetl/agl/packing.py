"""Messages as the cells of AGL's CSV files: base64 of gzip, or in some files base64 alone."""

import binascii
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pybase64
from isal import isal_zlib

from graphetl import limits
from graphetl.arrays.types import I64
from graphetl.arrays.values import Texts
from graphetl.text import byte_size
from graphetl.wire.messages import BadMessage, Messages

_GZIP_FORMAT = 31  # as zlib's `wbits`
_GZIP_LEVEL = 1  # features hardly compress, so a higher level costs time and saves almost nothing
_GZIP_START = b"\x1f\x8b"
_GZIP_START_IN_BASE64 = b"H4sI"


def pack(messages: Messages) -> list[bytes]:
    """One cell for each message."""
    zipped = (isal_zlib.compress(messages.buffer(index), _GZIP_LEVEL, _GZIP_FORMAT) for index in range(len(messages)))
    return list(map(pybase64.b64encode, zipped))


def unpack(cells: Texts) -> Messages:
    """The message in each cell. A cell that is damaged or too large raises `BadMessage`."""
    return Messages.of([_unpack_cell(cell, index) for index, cell in enumerate(_views(cells))])


def unpacked_sizes(cells: Texts) -> I64:
    """[cells]: the most bytes that `unpack` will make of each cell, found without unpacking it."""
    return np.array([_stated_size(cell) for cell in _views(cells)], np.int64)


def _views(cells: Texts) -> Iterator[memoryview]:
    content = cells.data.data
    return (content[start:stop] for start, stop in pairwise(cells.offsets.tolist()))


def _stated_size(cell: memoryview) -> int:
    """What a cell says it unpacks to: gzip ends with that number, in four bytes."""
    if cell[:4] != _GZIP_START_IN_BASE64:
        return len(cell)
    try:
        last_bytes = pybase64.b64decode(cell[-8:])
    except binascii.Error:
        return 0
    return int.from_bytes(last_bytes[-4:], "little")


def _unpack_cell(cell: memoryview, index: int) -> bytes:
    size = _stated_size(cell)
    if size > limits.SAMPLE_BYTES:
        limit = byte_size(limits.SAMPLE_BYTES)
        raise BadMessage(index, f"it is cut off, or expands to {byte_size(size)}; the limit is {limit}")
    try:
        content = pybase64.b64decode(cell, validate=True)
        if not content.startswith(_GZIP_START):
            return content
        unzipper = isal_zlib.decompressobj(_GZIP_FORMAT)
        message = unzipper.decompress(content, size + 1)  # no further, since the stated size may be false
    except (binascii.Error, isal_zlib.error) as error:
        raise BadMessage(index, f"it is not base64, or base64 of gzip ({error})") from None
    if not unzipper.eof or unzipper.unused_data:
        raise BadMessage(index, "its gzip is cut off, or expands past the size that it states")
    return message
