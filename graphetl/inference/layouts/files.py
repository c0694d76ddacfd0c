"""Find a layout's files, and describe those without a header or ids, whose n-th rows all belong to the n-th item."""

from dataclasses import replace
from typing import NamedTuple

from graphetl.inference.columns import Kind
from graphetl.inference.features import keys_of_numbers
from graphetl.inference.labels import label_feature
from graphetl.inference.remarks import Keys, Remarks, guessed
from graphetl.inference.tables import Table, read_file
from graphetl.schema.render import Noted
from graphetl.storage.locations import Location

EDGE_LIST_CSV = {"names": ["source", "target"]}


class AlignedFiles(NamedTuple):
    """Files that have one row for each node, edge or graph, and that hold one feature each."""

    tables: list[Keys]  # each file's `path` and `csv`
    features: Keys  # by name


def find_file(files: list[Location], *endings: str) -> Location | None:
    """The first file whose path, without `.gz`, has one of the endings. Earlier endings are preferred."""
    for ending in endings:
        for file in files:
            if f"/{file.path.removesuffix('.gz')}".endswith(ending):
                return file
    return None


def aligned_files(file_by_feature: dict[str, Location | None], remarks: Remarks) -> AlignedFiles:
    """The tables and features for those of the files that exist. The feature called `label` is typed as one."""
    aligned = AlignedFiles([], {})
    for name, file in file_by_feature.items():
        if file is not None:
            csv, feature = _describe(name, read_file(file, header=False), remarks)
            aligned.tables.append({"path": file.spelling, "csv": csv})
            aligned.features[name] = feature
    return aligned


def _describe(name: str, table: Table, remarks: Remarks) -> tuple[Keys, Keys | Noted]:
    """A file's `csv` options, and the one feature that reads all its columns."""
    columns = list(table)
    names = [name] if len(columns) == 1 else f"{name}_1..{name}_{len(columns)}"
    csv = {"names": names, "null_values": table.keys["csv"].get("null_values")}
    has_gaps = any(column.empty_count for column in columns)
    if name == "label" and len(columns) == 1 and not has_gaps:
        return csv, label_feature(table, replace(columns[0], name=name), remarks)
    feature = ({} if len(columns) == 1 else {"columns": names}) | keys_of_numbers(columns)
    if name == "label" and all(column.kind != Kind.FRACTION for column in columns):
        feature["dtype"] = "int64"
    return csv, guessed(feature | {"fill": -1}, "-1 where there is no value") if has_gaps else feature


def numbered_table(tables: list[Keys], first_id: int) -> Keys:
    """The keys that read aligned files side by side as one table, whose ids are its row numbers."""
    return tables[0] | {"attach": tables[1:] or None, "id": {"row_number_from": first_id}}
