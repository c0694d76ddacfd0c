"""Where a shard's messages lie, and the checksums that cover them.

graphetl writes each row group's messages as one uncompressed Parquet page. The page's header has the CRC-32 of the
messages. Everything else in the file, these headers included, is the shard's frame, whose CRC-32 is in the manifest.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from graphetl.records.layout import GRAPH_COLUMNS
from graphetl.storage.checksums import crc32, crc32_of_parts
from graphetl.storage.mapping import Buffer

PREFIX_BYTES = 4  # in a page, each message's length comes before it
_HEADER_BYTES = 64  # at most
_NEXT_INT32 = 0x15  # in Thrift's compact form: the next field, which is an int32


class Page(NamedTuple):
    """The messages of one graph column in one row group: the bytes from `start` to `stop`."""

    start: int
    stop: int
    rows: int
    checksum: int

    def is_intact(self, content: Buffer) -> bool:
        """Whether the bytes have the checksum."""
        return crc32(content[self.start : self.stop]) == self.checksum


class ShardLayout:
    """What the footer of a Parquet file in memory says of its graph columns. Arrow raises for a damaged one."""

    def __init__(self, content: Buffer) -> None:
        self._content = content
        self.parquet = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
        self._chunks = {column: self._column_chunks(column) for column in GRAPH_COLUMNS}

    def _column_chunks(self, column: str) -> list[Any]:
        footer = self.parquet.metadata
        positions = [i for i in range(footer.num_columns) if footer.schema.column(i).path == column]
        if positions:  # damaged metadata raises here, where below it would make pyarrow abort the process
            source = pa.PythonFile(pa.BufferReader(self._content), "r")  # through Python, Arrow reads nothing ahead
            eager = pq.ParquetFile(source, metadata=footer, pre_buffer=True)
            next(eager.iter_batches(1, columns=[column], use_threads=False), None)
        return [footer.row_group(group).column(i) for group in range(footer.num_row_groups) for i in positions]

    def frame_checksum(self) -> int:
        """The CRC-32 of all but the insides of the message pages."""
        chunks = [chunk for chunks in self._chunks.values() for chunk in chunks]
        view = memoryview(self._content)
        checksum = 0
        place = 0
        for start, size in sorted((chunk.data_page_offset, chunk.total_compressed_size) for chunk in chunks):
            checksum = crc32(view[place : start + min(size, _HEADER_BYTES)], checksum)
            place = start + size
        return crc32(view[place:], checksum)

    def pages(self, columns: Sequence[str]) -> dict[str, list[Page]] | None:
        """The pages of these graph columns, or None if the file is not laid out as graphetl writes it."""
        found = {column: [self._page(chunk) for chunk in self._chunks[column]] for column in columns}
        if all(pages and all(pages) for pages in found.values()):
            return found  # type: ignore[return-value]
        return None

    def _page(self, chunk: Any) -> Page | None:
        start = chunk.data_page_offset
        stop = start + chunk.total_compressed_size
        is_plain = chunk.compression == "UNCOMPRESSED" and set(chunk.encodings) <= {"PLAIN", "RLE"}
        if not (is_plain and 0 < start < stop <= self._content.size and chunk.num_values > 0):
            return None
        fields = _leading_numbers(self._content[start : min(start + _HEADER_BYTES, stop)].to_pybytes())
        if len(fields) < 4:
            return None
        _, _, size, checksum = fields[:4]  # after the page's type and its uncompressed size
        is_one_page = size >= 0 and 0 < stop - size - start <= _HEADER_BYTES
        return Page(stop - size, stop, chunk.num_values, checksum % (1 << 32)) if is_one_page else None


def _leading_numbers(header: bytes) -> list[int]:
    """The int32 fields with which a page header starts. pyarrow shows none of them."""
    numbers = []
    stream = iter(header)
    while next(stream, None) == _NEXT_INT32:
        zigzag = 0
        for position, byte in enumerate(stream):
            zigzag |= (byte & 0x7F) << 7 * position
            if byte < 0x80:
                break
        numbers.append((zigzag >> 1) ^ -(zigzag & 1))
    return numbers


def messages_checksum(pages: Sequence[Page]) -> int:
    """The CRC-32 of a column's messages, each after its length. It does not depend on where the pages are cut."""
    return crc32_of_parts((page.checksum, page.stop - page.start) for page in pages)
