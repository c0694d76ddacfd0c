"""Bring a shard that another tool has rewritten, perhaps compressed, back into the layout that is read in place."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from graphetl.arrays.segments import slabs
from graphetl.arrays.values import Texts
from graphetl.records.layout import DatasetSchema
from graphetl.shards.columns import SampleColumn
from graphetl.shards.manifest import Entry
from graphetl.shards.writer import GROUP_ROWS, RowGroup, ShardWriter
from graphetl.storage.mapping import Buffer

_GROUP_BYTES = 32 << 20


def restore_layout(content: Buffer, schema: DatasetSchema, path: str) -> Entry:
    """Write the values of any Parquet file with the schema's columns as a shard, and describe that."""
    writer = ShardWriter(path, schema)
    try:
        for group in _row_groups(pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True), schema):
            writer.write(group)
    except BaseException:
        writer.abandon()
        raise
    return writer.finish(None)


def _row_groups(parquet: Any, schema: DatasetSchema) -> Iterator[RowGroup]:
    groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
    row_bytes = max((group.total_byte_size // max(group.num_rows, 1) for group in groups), default=0)
    rows_at_once = min(max(_GROUP_BYTES // max(row_bytes, 1), 1), GROUP_ROWS)
    for batch in parquet.iter_batches(
        rows_at_once, columns=[*schema.columns, *schema.graph_columns], use_threads=False
    ):
        batch.validate(full=True)
        offsets = np.sum([Texts.from_arrow(batch[name]).offsets for name in schema.graph_columns], axis=0)
        for part in slabs(offsets, _GROUP_BYTES):
            table = pa.Table.from_batches([batch[part]])
            columns = [SampleColumn.from_arrow(name, shape, table[name]) for name, shape in schema.columns.items()]
            yield RowGroup(columns, [Texts.from_arrow(table[name]) for name in schema.graph_columns])
