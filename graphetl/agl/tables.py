"""What AGL's flags and spec leave unsaid, and a look at the job's tables can tell."""

import polars as pl

from graphetl.agl.spec import Spec, Untranslatable
from graphetl.arrays.machine import cores
from graphetl.inference.tables import Opening, read_file
from graphetl.storage.locations import Location
from graphetl.storage.patterns import matching_files
from graphetl.tables.names import positions
from graphetl.tables.series import as_text, to_series
from graphetl.text import listed


def table_path(table_name: str) -> str:
    """The schema's `path` for one of AGL's table names. A local folder stands for the CSV files in it."""
    path = table_name.removeprefix("file://")
    if "://" not in path and Location.of(path).is_folder():
        return f"{path.rstrip('/')}/*.csv"
    return path


def preview_column(path: str, column: str) -> pl.Series | None:
    """A column of the table's preview, or None if the table is remote, is missing or has no such column."""
    rows = _preview(path)
    return None if rows is None else rows.get(column)


def has_commas(path: str, column: str, position: int) -> bool:
    """Whether a feature's cells hold commas. `position` counts among the features that tabs separate in `column`."""
    cells = preview_column(path, column)
    if cells is None:
        return False
    feature_cells = cells.str.split("\t").list.get(position, null_on_oob=True)
    return feature_cells.str.contains(",").any()


def root_type(spec: Spec, node_path: str, label_path: str, column: str) -> str:
    """The node type of the roots in a column of the label table: the one type that has all their ids."""
    if len(spec.nodes) == 1:
        return next(iter(spec.nodes))
    labels = _preview(label_path)
    node_files = matching_files(node_path)
    if labels is None or column not in labels or not node_files:
        raise Untranslatable(
            f"with several node types, the tables must be readable from here, to find the type of {column}"
        )
    root_ids = labels[column].str.split(" ").explode(empty_as_null=False).unique()
    counts = _count_by_type(root_ids, node_files)
    candidates = [node_type for node_type in spec.nodes if counts.get(node_type) == len(root_ids)]
    stated_types = labels["type"].unique().to_list() if "type" in labels else []
    if len(stated_types) == 1 and stated_types[0] in candidates:  # it settles which of several is meant
        return stated_types[0]
    if len(candidates) != 1:
        raise Untranslatable(f"cannot tell which one node type {column} has: its ids are of {listed(counts) or 'none'}")
    return candidates[0]


def _preview(path: str) -> dict[str, pl.Series] | None:
    files = [] if "://" in path else matching_files(path)
    return {column.name: column.cells for column in read_file(files[0], header=True)} if files else None


def _count_by_type(ids: pl.Series, node_files: list[Location]) -> dict[str, int]:
    """How many of the ids each node type has."""
    matches = []
    for file in node_files:
        sequence = Opening.of(file, {"header": True}).sequence([file])
        sequence.columns = ["node_id", "type"]
        if len(positions(sequence.columns, sequence.header)) < len(sequence.columns):
            continue
        for block in sequence.blocks(cores()):
            rows = pl.DataFrame({name: as_text(to_series(block.cells.table[name])) for name in sequence.columns})
            matches.append(rows.filter(pl.col("node_id").is_in(ids.implode())))
    if not matches:
        return {}
    nodes = pl.concat(matches).unique()
    return dict(nodes["type"].value_counts().rows())
