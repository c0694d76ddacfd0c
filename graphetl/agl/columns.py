"""The columns beside AGL's samples, which it writes as text."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from graphetl import limits
from graphetl.arrays.segments import offsets_of
from graphetl.arrays.values import Values
from graphetl.records.layout import ColumnShape
from graphetl.schema.features import Feature
from graphetl.shards.columns import SampleColumn
from graphetl.tables.block import Block
from graphetl.tables.features import FeatureParser
from graphetl.tables.tokens import flatten

_DTYPES = ("float32", "float64", "int64")


@dataclass(frozen=True)
class NumberColumn:
    """A column that the user declares to hold numbers: `dim` of them per sample or, with `root_sep`, per root."""

    name: str
    dim: int
    dtype: str = "float32"
    sep: str | None = None  # between the numbers of one row
    root_sep: str | None = None  # between the rows of one sample's roots

    @staticmethod
    def parse(text: str, per_root: bool) -> "NumberColumn":
        """The column that NAME:DIM[:DTYPE[:SEP[:ROOT_SEP]]] declares. The last field may itself hold a colon."""
        most_splits = 4 if per_root else 3
        fields = text.replace("\\t", "\t").split(":", most_splits)
        fields += [""] * (5 - len(fields))
        name, dim, dtype, sep, root_sep = fields
        dtype = dtype or "float32"
        has_valid_dim = dim.isdecimal() and 0 < int(dim) <= limits.DENSE_WIDTH
        if not (name and has_valid_dim and dtype in _DTYPES):
            raise ValueError(f"{text!r} should be like label:121:int64; the types are {', '.join(_DTYPES)}")
        if per_root:
            return NumberColumn(name, int(dim), dtype, sep or None, root_sep or "\t")
        return NumberColumn(name, int(dim), dtype, sep or None)

    @property
    def shape(self) -> ColumnShape:
        """The column as a dataset's schema describes it."""
        return ColumnShape(self.dtype, self.dim, per_root=self.root_sep is not None)

    def read(self, block: Block) -> SampleColumn:
        """The column's numbers in this block: [samples, dim] or [roots, dim]. Bad cells go to the block's report."""
        if self.root_sep is None:
            return SampleColumn(self.shape, self._numbers(block), None)
        cells, root_counts = flatten(block.strings(self.name).str.split(self.root_sep))
        records = np.repeat(block.records, root_counts)
        row_per_root = Block(block.source, pa.table({self.name: cells.to_arrow()}), records)
        return SampleColumn(self.shape, self._numbers(row_per_root), offsets_of(root_counts))

    def _numbers(self, block: Block) -> Values:
        feature = Feature.model_validate({"dim": self.dim, "dtype": self.dtype, "sep": self.sep})
        return FeatureParser(block, self.name, feature).parse()
