"""Write shards whose messages can be read in place."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from graphetl.arrays.memory import raw
from graphetl.arrays.segments import counts_of
from graphetl.arrays.types import Array
from graphetl.arrays.values import Texts
from graphetl.records.layout import DatasetSchema
from graphetl.shards.columns import SampleColumn, arrow_schema, message_arrays
from graphetl.shards.manifest import FORMAT_VERSION, Entry
from graphetl.shards.pages import ShardLayout, messages_checksum
from graphetl.shards.tally import Tally, total
from graphetl.storage.checksums import crc32
from graphetl.storage.locations import Location
from graphetl.storage.mapping import map_file

FOOTER_KEY = b"graphetl"
GROUP_ROWS = 16_384  # Arrow starts a new page at 20,000 rows


@dataclass(frozen=True)
class RowGroup:
    """Some samples, ready to be written: their columns, and the messages of each graph column."""

    columns: Sequence[SampleColumn]
    graphs: Sequence[Texts]
    tally: Tally = Tally()  # noqa: RUF009


class ShardWriter:
    """A local shard that is being written. In each row group, a graph column is one uncompressed PLAIN page."""

    def __init__(self, path: str, schema: DatasetSchema) -> None:
        self.bytes = 0
        self._path = path
        self._graph_columns = schema.graph_columns
        self._arrow_schema = arrow_schema(schema)
        self._rows = 0
        self._tallies: list[Tally] = []
        self._column_checksums: dict[int, int] = defaultdict(int)
        self._writer = pq.ParquetWriter(
            path,
            self._arrow_schema,
            compression="none",
            use_dictionary=False,
            write_statistics=False,
            write_page_checksum=True,
            data_page_version="1.0",
            data_page_size=(1 << 31) - 1,
            write_batch_size=GROUP_ROWS,
            store_schema=False,
        )
        footer = json.dumps({"format_version": FORMAT_VERSION, "schema": schema.to_json()})
        self._writer.add_key_value_metadata({FOOTER_KEY: footer})

    def write(self, group: RowGroup) -> None:
        """Add one row group, of at most `GROUP_ROWS` samples."""
        arrays = [column.to_arrow() for column in group.columns]
        arrays += [array for messages in group.graphs for array in message_arrays(messages)]
        table = pa.Table.from_arrays(arrays, schema=self._arrow_schema)
        self._writer.write_table(table)
        self._rows += len(table)
        self.bytes += table.nbytes
        self._tallies.append(group.tally)
        for number, part in enumerate(_content_of(group.columns)):
            self._column_checksums[number] = crc32(raw(part).data, self._column_checksums[number])

    def finish(self, split: str | None) -> Entry:
        """Close the file, and describe it."""
        self._writer.close()
        content = map_file(self._path)
        layout = ShardLayout(content)
        pages = layout.pages(self._graph_columns) or {}
        checksums = [*self._column_checksums.values(), *map(messages_checksum, pages.values())]
        return Entry(
            path=self._path,
            bytes=content.size,
            checksum=layout.frame_checksum(),
            rows=self._rows,
            split=split,
            content_checksum=crc32(np.array(checksums, "<u4").tobytes()),
            tally=total(self._tallies),
        )

    def abandon(self) -> None:
        """Remove the unfinished file."""
        with suppress(OSError):
            self._writer.close()
        Location.of(self._path).remove()


def _content_of(columns: Sequence[SampleColumn]) -> Iterator[Array]:
    """The columns as arrays that, joined over all row groups, do not depend on where those are cut."""
    for column in columns:
        if column.offsets is not None:
            yield counts_of(column.offsets)
        if isinstance(column.values, Texts):
            yield counts_of(column.values.offsets)
            yield column.values.data
        else:
            yield np.asarray(column.values)
