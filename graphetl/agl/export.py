"""A dataset as the CSV files that AGL's datasets and collates read."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphetl.agl.packing import pack
from graphetl.arrays.machine import cores
from graphetl.arrays.threads import ordered_map
from graphetl.arrays.values import Texts
from graphetl.errors import DatasetError
from graphetl.loading.dataset import Dataset, Subset, scan
from graphetl.loading.decoding import decoder_for
from graphetl.records.layout import ColumnShape, DatasetSchema
from graphetl.shards.columns import SampleColumn
from graphetl.storage.locations import Location, PathLike
from graphetl.text import quoted
from graphetl.wire.encode import Encoding
from graphetl.wire.messages import Messages

Header = dict[str, str]  # AGL's name for each of our columns, in AGL's order
CellTest = Callable[[pa.Array, ColumnShape], pa.BooleanArray]

# The bytes of stored messages that a thread takes at once. Shared ones grow when their features are put back.
_INLINE_BYTES = 4 << 20
_SHARED_BYTES = 128 << 10
_FORMULA_START = r"^\s*[-=+@]."
_NUMBERS = r"^([-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?([ \t]+|$))+$"
_QUOTES_COMPLAINT = "would need quotes, and AGL's map dataset ignores CSV quoting"
_FORMULA_COMPLAINT = (
    "would be a formula in a spreadsheet, and AGL would read any escape as data: correct it, or pass --keep-formulas"
)


def export_samples(
    dataset: PathLike,
    folder: PathLike,
    workers: int | None = None,
    overwrite: bool = False,
    keep_formulas: bool = False,
) -> dict[str, int]:
    """Write <split>.csv for each split, and return each file's number of samples.

    A dataset that AGL could not read is refused before anything is written.
    """
    data = Dataset(dataset)
    out = Location.of(folder)
    files = {split: out / f"./{split.replace('/', '_')}.csv" for split in data.manifest.splits}
    for file in files.values():
        if file.is_file() and not overwrite:
            raise DatasetError(f"{file} exists: pass --overwrite to replace it")
    header = _header(data)
    _refuse_text_features(data.schema)
    _refuse_cells(data, header, _needs_quotes, _QUOTES_COMPLAINT)
    if not keep_formulas:
        _refuse_cells(data, header, _is_formula, _FORMULA_COMPLAINT)
    if out.is_local:
        os.makedirs(out.path, exist_ok=True)
    for split, file in files.items():
        with tempfile.TemporaryDirectory(prefix=".graphetl-", dir=out.path if out.is_local else None) as scratch:
            draft = os.path.join(scratch, file.name)
            _write_split(data, split, header, draft, workers or cores())
            Location.of(draft).move(file)
    return {str(file): data.manifest.splits[split] for split, file in files.items()}


def _header(data: Dataset) -> Header:
    schema = data.schema
    root_columns = _root_columns(data)
    if _is_sgc(data):
        return {root_columns[0]: "node_id", "graph_feature": "subgraph"}
    has_graph_per_end = len(schema.graph_columns) > 1
    agl_roots = ("node1_id", "node2_id") if schema.level == "link" else ("node_id",)
    agl_names = dict(zip(root_columns, agl_roots, strict=False))
    agl_names[schema.id_column] = "link" if has_graph_per_end else "seed"

    names = {}
    for column, shape in schema.columns.items():
        name = agl_names.get(column, column)
        if name in schema.columns:  # the name is taken, so the column keeps its own
            name = column
        if shape.per_root and not name.endswith("_list"):
            name += "_list"
        names[column] = name

    leading = [schema.id_column]
    if has_graph_per_end:
        leading += [column for column in root_columns if column in names]
    order = [*leading, *schema.graph_columns, *names]
    return {column: names.get(column, column) for column in order}


def _root_columns(data: Dataset) -> list[str]:
    """The columns that hold the roots' ids, as far as the job in the manifest tells."""
    job = data.manifest.job
    samples = job.get("samples", {})
    roots = samples.get("roots") or [samples.get("root", {})]
    columns = [root.get("column") for root in roots]
    if columns == [None] and job and data.schema.level == "node":  # with no table of samples, the root follows the id
        return list(data.schema.columns)[1:2]
    return columns


def _is_sgc(data: Dataset) -> bool:
    """Whether the job is like AGL's SGC: every node alone, with propagated features and no column but the two ids."""
    job = data.manifest.job
    features = [feature for table in job.get("nodes", {}).values() for feature in table.get("features", {}).values()]
    propagates = any("propagate" in feature for feature in features)
    has_sample_table = "path" in job.get("samples", {})
    has_hops = job.get("sampling", {}).get("hops", True)
    return propagates and len(data.schema.columns) == 2 and not has_sample_table and not has_hops


def _refuse_text_features(schema: DatasetSchema) -> None:
    for owner, shape in (*schema.nodes.items(), *schema.edges.items()):
        for name, feature in shape.features.items():
            if feature.type == "dense" and feature.dtype == "string":
                raise DatasetError(
                    f"the feature {quoted(name)} of {quoted(owner)} is dense text, and AGL's reader rejects every "
                    "batch with one: build with `transform: category` or `type: sparse_k` for it, or without it"
                )


def _separators(shape: ColumnShape) -> str:
    """What separates the values in a cell, outermost first: tabs between roots, and spaces within a vector."""
    between_roots = "\t" if shape.per_root else ""
    within_vector = " " if shape.dim > 1 else ""
    return between_roots + within_vector


def _needs_quotes(texts: pa.Array, shape: ColumnShape) -> pa.BooleanArray:
    return pc.match_substring_regex(texts, f'[,"\r\n{_separators(shape)}]')


def _is_formula(texts: pa.Array, _: ColumnShape) -> pa.BooleanArray:
    starts_like_formula = pc.match_substring_regex(texts, _FORMULA_START)
    is_numbers = pc.match_substring_regex(texts, _NUMBERS)
    return pc.and_not(starts_like_formula, is_numbers)


def _refuse_cells(data: Dataset, header: Header, is_bad: CellTest, complaint: str) -> None:
    """Raise for the first column name or text value that `is_bad` marks."""
    for name, column in data.rows.columns.items():
        if name not in header:
            continue
        if is_bad(pa.array([name]), ColumnShape())[0].as_py():
            raise DatasetError(f"the column name {quoted(name)} {complaint}")
        if not isinstance(column.values, Texts):
            continue
        texts = column.values.to_arrow()
        first_bad = pc.index(is_bad(texts, column.shape), True).as_py()
        if first_bad >= 0:
            sample_id = data[_sample_of_value(column, first_bad)][data.schema.id_column]
            value = texts[first_bad].as_py()
            raise DatasetError(f"sample {quoted(sample_id)}: column {name}: {quoted(value)} {complaint}")


def _sample_of_value(column: SampleColumn, position: int) -> int:
    """The sample that owns this position among the column's flat values."""
    vector = position // column.shape.dim
    if column.offsets is None:
        return vector
    return int(np.searchsorted(column.offsets, vector, "right")) - 1


def _write_split(data: Dataset, split: str, header: Header, path: str, workers: int) -> None:
    size = _INLINE_BYTES if data.schema.storage == "inline" else _SHARED_BYTES
    with open(path, "wb") as file:
        file.write(",".join(header.values()).encode() + b"\n")
        file.writelines(ordered_map(lambda subset: _lines(subset, header), scan(data, size, split), workers))


def _lines(subset: Subset, header: Header) -> bytes:
    cells_by_column = [_cells(subset, column) for column in header]
    lines = map(b",".join, zip(*cells_by_column, strict=True))
    return b"\n".join([*lines, b""])


def _cells(subset: Subset, name: str) -> list[bytes]:
    """One column's cell for each selected sample."""
    sample_columns = subset.rows.columns
    if name not in sample_columns:
        return pack(_inline_messages(subset, name))
    column = sample_columns[name].take(subset.numbers)
    return _joined(column.to_arrow(), _separators(column.shape)).cast(pa.binary()).to_pylist()


def _joined(values: pa.Array, separators: str) -> pa.Array:
    """Nested lists as text, with one separator for each depth."""
    if not separators:
        return values.cast(pa.string())
    items = _joined(values.values, separators[1:])
    return pc.binary_join(pa.ListArray.from_arrays(values.offsets, items), separators[0])


def _inline_messages(subset: Subset, graph_column: str) -> Messages:
    """The samples' messages with their features inside, as AGL's reader needs them."""
    schema = subset.schema
    stored = subset.rows.messages(subset.numbers, graph_column)
    # With several node types a sample may lack one, and 0.1.0 wrote that in a form which AGL's reader rejects.
    if schema.storage != "shared" and len(schema.nodes) <= 1:
        return stored
    graphs = decoder_for(schema)(stored)
    return Messages.of(Encoding(graphs, replace(schema, storage="inline")).write())
