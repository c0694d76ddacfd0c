"""Where a table's cells are in its files, so that tables which read one file can be compared."""

import os
from functools import cache
from typing import NamedTuple

import numpy as np

from graphetl.arrays.hashing import GOLDEN, hash_one
from graphetl.arrays.types import I64, U64
from graphetl.storage.urls import is_url
from graphetl.tables.file_sequence import FileSequence
from graphetl.tables.names import positions
from graphetl.tables.source import Source


class SourceColumn(NamedTuple):
    """A column of one file, whatever a table calls it."""

    file: str
    column_index: int


class FileCells:
    """Locates the columns and the records of `source`, which must have been read."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._get_indices = cache(_find_column_indices)

    def locate_column(self, column: str) -> set[SourceColumn]:
        """Return `column` in each file that has it. The set is empty for a column that no file holds."""
        sequence = self._source.get_files(column)
        indices_by_file = self._get_indices(sequence) if sequence else {}
        return {
            SourceColumn(file, indices[column][0]) for file, indices in indices_by_file.items() if column in indices
        }

    def is_filtered_by_files(self, column: str, other: "FileCells") -> bool:
        """Return whether `column` is constant in each file, and `other` reads the files of only some of its values."""
        sequence = self._source.get_files(column)
        other_sequence = other._source.get_files(None)
        assert sequence and other_sequence
        values = {}
        for part in sequence.parts:
            constants = list(part.constants.values())
            for index in positions([column], list(part.constants)).get(column, []):
                values[_resolve_path(part.name)] = constants[index]
        other_files = (_resolve_path(part.name) for part in other_sequence.parts) if values else ()
        return 0 < len({values[file] for file in other_files if file in values}) < len(set(values.values()))

    def compute_row_keys(self, column: str | None, records: I64) -> U64:
        """Return a key for each of `records`, from the file that holds its cell of `column` and its row there."""
        sequence = self._source.get_files(column)
        assert sequence
        first_records = sequence.get_first_records()
        starts = np.array(list(first_records.values()), np.int64)
        file_keys = np.array([hash_one(_resolve_path(name)) for name in first_records], np.uint64)
        files = starts.searchsorted(records, "right") - 1
        return file_keys[files] * GOLDEN + (records - starts[files]).astype(np.uint64)


def _find_column_indices(sequence: FileSequence) -> dict[str, dict[str, list[int]]]:
    return {_resolve_path(part.name): positions(sequence.columns, part.header) for part in sequence.parts}


def _resolve_path(name: str) -> str:
    return name if is_url(name) else os.path.realpath(name)
