"""Read one shard: its columns through Arrow, and its messages in place."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from graphetl.arrays.segments import counts_of, offsets_of
from graphetl.arrays.threads import cached_property
from graphetl.arrays.types import I64
from graphetl.errors import BadFile, DatasetError
from graphetl.records.layout import DatasetSchema, size_column
from graphetl.shards.columns import SampleColumn
from graphetl.shards.manifest import check_version
from graphetl.shards.pages import PREFIX_BYTES, Page, ShardLayout
from graphetl.shards.rewritten import restore_layout
from graphetl.shards.stored import WRONG_CHECKSUM, StoredFile, blaming, parsing
from graphetl.shards.writer import FOOTER_KEY
from graphetl.storage.cache import CachedCopy, cached_copy
from graphetl.storage.checksums import Checklist
from graphetl.storage.locations import Location
from graphetl.storage.mapping import Buffer


def footer_schema(file: Location) -> tuple[DatasetSchema, int]:
    """The schema and the number of rows that a shard's own footer states."""
    with parsing(file), file.open() as stream:
        footer = pq.read_metadata(stream)
        if FOOTER_KEY not in (footer.metadata or {}):
            raise DatasetError(f"{file} is Parquet, but not a graphetl shard: its footer has no schema")
        content = json.loads(footer.metadata[FOOTER_KEY])
        check_version(content["format_version"], file)
        return DatasetSchema.from_json(content["schema"], None), footer.num_rows


@dataclass(frozen=True, eq=False)
class MappedShard:
    """A shard in memory, in graphetl's layout. Its frame has been checked, and its pages have not."""

    file: Location
    content: Buffer
    pages: dict[str, list[Page]]  # by graph column
    copy: CachedCopy | None  # if `content` is in the cache

    @cached_property
    def first_rows(self) -> dict[str, I64]:
        """By graph column, [pages + 1]: the first row of each page, and then the number of rows."""
        return {column: offsets_of(np.array([page.rows for page in pages])) for column, pages in self.pages.items()}

    def read_columns(self, names: Sequence[str]) -> Any:
        """An Arrow table of columns other than messages."""
        parquet = pq.ParquetFile(pa.BufferReader(self.content), page_checksum_verification=True)
        table = parquet.read(columns=list(names), use_threads=False).select(list(names))
        table.validate(full=True)
        if len(table) != next(iter(self.first_rows.values()))[-1]:
            raise ValueError("its columns have other numbers of rows than its messages")
        return table

    def sample_columns(self, schema: DatasetSchema) -> dict[str, SampleColumn]:
        """The sample id, the roots, the label and the other columns."""
        with blaming(self.copy), parsing(self.file):
            table = self.read_columns(list(schema.columns))
            return {name: SampleColumn.from_arrow(name, shape, table[name]) for name, shape in schema.columns.items()}

    def locate_messages(self, column: str) -> I64:
        """[3, rows]: where each message starts and stops in the file, and the first row of its page."""
        starts, stops, counts, _ = np.array(self.pages[column], np.int64).T
        first_rows = self.first_rows[column]
        with blaming(self.copy), parsing(self.file):
            sizes = self.read_columns([size_column(column)])[0].to_numpy().astype(np.int64)
            ends = offsets_of(sizes + PREFIX_BYTES)
            if sizes.min() < 0 or (counts_of(ends[first_rows]) != stops - starts).any():
                raise ValueError(f"{size_column(column)} does not fit the messages")
        message_stops = ends[1:] + (stops - ends[first_rows[1:]]).repeat(counts)
        return np.stack([message_stops - sizes, message_stops, first_rows[:-1].repeat(counts)])

    def check_page(self, column: str, first_row: int) -> None:
        """Raise unless the page that starts at this row has its checksum."""
        page = self.pages[column][np.searchsorted(self.first_rows[column], first_row)]
        with blaming(self.copy):
            if not page.is_intact(self.content):
                rows = f"{first_row:,} to {first_row + page.rows - 1:,}"
                raise BadFile(self.file, f"is damaged: the checksum of the messages in its rows {rows} is wrong")


class Shard:
    """One shard of an open dataset. Opening it reads at most its footer."""

    def __init__(self, stored: StoredFile, schema: DatasetSchema) -> None:
        self.stored = stored
        self.file = stored.location
        self.rows = stored.entry.rows
        self._schema = schema
        if stored.size != stored.entry.bytes:
            self._check_rows()

    def _check_rows(self) -> None:
        with parsing(self.file), self.stored.open() as stream:
            rows = pq.read_metadata(stream).num_rows
        if rows != self.rows:
            raise BadFile(self.file, f"has {rows:,} rows, but the manifest says {self.rows:,}")

    def map(self, checked: Sequence[Checklist], first_row: int) -> MappedShard:
        """Bring it into memory. A download is checked whole, and ticked off in the graph columns' checklists."""

        def check_download(content: Buffer) -> None:
            if mapped := self._as_written(content, None):
                _check_pages(mapped)
                for checklist in checked:
                    checklist.tick(slice(first_row, first_row + self.rows))

        content, copy = self.stored.content(check_download)
        with blaming(copy):
            mapped = self._as_written(content, copy)
        return mapped or self._restored(content)

    def check_stored(self) -> None:
        """Check every byte of the file itself, or, if another tool has rewritten it, every value."""
        content = self.stored.read()
        _check_pages(self._as_written(content, None) or self._restored(content))

    def _as_written(self, content: Buffer, copy: CachedCopy | None) -> MappedShard | None:
        """The shard if it is as graphetl wrote it, and None if another tool has rewritten it."""
        entry = self.stored.entry
        with parsing(self.file):
            layout = ShardLayout(content)
            pages = layout.pages(self._schema.graph_columns)
            looks_original = pages is not None and list(layout.parquet.metadata.metadata or {}) == [FOOTER_KEY]
            if not self.stored.is_listed:
                return MappedShard(self.file, content, pages, copy) if pages and looks_original else None
            if self.stored.size == entry.bytes:
                if pages and content.size == entry.bytes and layout.frame_checksum() == entry.checksum:
                    return MappedShard(self.file, content, pages, copy)
            elif entry.content_checksum is not None or not looks_original:
                return None
        raise BadFile(self.file, WRONG_CHECKSUM)

    def _restored(self, content: Buffer) -> MappedShard:
        """A rewritten shard, from a copy in graphetl's layout."""
        expected = self.stored.entry

        def restore(draft: Location) -> None:
            with parsing(self.file):
                found = restore_layout(content, self._schema, draft.path)
            if found.rows != expected.rows or expected.content_checksum not in (None, found.content_checksum):
                raise BadFile(self.file, "is damaged, or belongs to another build: its values are not those built")

        copy = cached_copy(f"restored {self.stored.identity}", expected.bytes, restore)
        with blaming(copy), parsing(self.file):
            pages = ShardLayout(copy.content).pages(self._schema.graph_columns)
            if pages is None:
                raise ValueError("its messages cannot be found")
        return MappedShard(self.file, copy.content, pages, copy)


def _check_pages(shard: MappedShard) -> None:
    for column, first_rows in shard.first_rows.items():
        for first_row in first_rows[:-1].tolist():
            shard.check_page(column, first_row)
