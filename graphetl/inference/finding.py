"""Find the files behind the paths, and gather those of one shape into one table."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from graphetl.errors import DataError, bad_file
from graphetl.inference import words
from graphetl.inference.remarks import Keys, Remarks
from graphetl.inference.sql_text import sql_text
from graphetl.inference.tables import MOST_BYTES, Opening, Table, read_table
from graphetl.shards.manifest import NAME as MANIFEST
from graphetl.storage.locations import Location
from graphetl.storage.patterns import is_hidden, is_partition, matching_files, names_below
from graphetl.tables.csv_file import head_lines
from graphetl.tables.dialect import EMPTY_FILE
from graphetl.tables.names import positions
from graphetl.tables.parts import file_labels, without_format

_NOT_A_TABLE = re.compile(
    r"^(licen[cs]e|readme|release)|submission|\.(ya?ml|md|rst|py|ipynb|sh|sql|html|log)$", re.IGNORECASE
)
_PART_NAME = re.compile(r"(part|data|chunk)[-_.]?\d.*|[\da-f_-]{16,}.*|[\d_-]+", re.IGNORECASE)
_FILE_COLUMN = "fold"
_FEWEST_WITH_PREFIX = 4
_MODELS = 8  # how a table is written is guessed from the largest of its first files


def files_at(paths: Sequence[str], remarks: Remarks) -> list[Location]:
    """The files that the paths name, each once. A folder's hidden files and datasets are only remarked on."""
    files: list[Location] = []
    for path in paths:
        place = Location.of(path)
        found = place.files() if place.is_folder() else matching_files(path)
        if not found:
            raise bad_file("missing file", str(place), None, "there is no such file, or the folder is empty")
        files += _possible_tables(place, found, remarks) if place.is_folder() else found
    return list(dict.fromkeys(files))


def _possible_tables(folder: Location, files: Sequence[Location], remarks: Remarks) -> Iterator[Location]:
    datasets = [file.parent for file in files if file.name == MANIFEST]
    for file in files:
        names = names_below(file, folder)
        hidden_at = next((depth for depth, name in enumerate(names) if is_hidden(name)), None)
        if dataset := next((dataset for dataset in datasets if dataset in (file.parent, file.parent.parent)), None):
            remarks.unused[str(dataset)] = "it is a dataset that graphetl built"
        elif hidden_at is not None:
            remarks.unused[str(folder / "/".join([".", *names[: hidden_at + 1]]))] = "its name starts with _ or ."
        else:
            yield file


class _Family(NamedTuple):
    """Files whose names differ only in numbers, months, splits and partitions."""

    folder: tuple[str, ...]
    words: tuple[str, ...]  # none for the parts of a folder


def find_tables(files: Sequence[Location], encoding: str | None, remarks: Remarks) -> list[Table]:
    """The tables that can be read. Every other file is remarked on."""
    headers = _header_files(files)
    families: dict[_Family, list[Location]] = {}
    for file in files:
        if _NOT_A_TABLE.search(file.name):
            remarks.unused[str(file)] = "its name is not that of a table"
        elif file not in headers:
            families.setdefault(_family_of(file), []).append(file)

    tables = []
    for family, members in families.items():
        while members:
            table, members = _first_table(family, members, _stated_names(members[0], headers), encoding, remarks)
            if table is not None:
                tables.append(table)
    _drop_shared_prefix(tables)
    for header_file in headers:
        remarks.unused[str(header_file)] = "it holds only a header, whose names are copied into the schema"
    return tables


def _drop_shared_prefix(tables: Sequence[Table]) -> None:
    """As the `shop` of shop_orders, shop_items and shop_users, unless that names something in them."""
    names = {table: words.words_of(table.name) for table in tables}
    first_words = Counter(name[0] for name in names.values() if name)
    prefix = max(first_words, key=first_words.__getitem__, default="")
    count = first_words[prefix]
    is_named = any(column.said.noun == words.noun_of([prefix]) for table in tables for column in table if column.is_id)
    if count >= _FEWEST_WITH_PREFIX and 2 * count > len(tables) and not is_named:
        for table, name in names.items():
            if name[:1] == [prefix] and len(name) > 1:
                table.name = "_".join(name[1:])


def _family_of(file: Location) -> _Family:
    stem = without_format(file.name)
    is_part = _PART_NAME.fullmatch(stem)
    folder = _table_folder(file)
    folder_words = (str(folder),) if is_part else (str(folder.store), *_lasting_words(folder.path))
    return _Family(folder_words, () if is_part else _lasting_words(stem))


def _lasting_words(name: str) -> tuple[str, ...]:
    passing = {*words.SPLITS, *words.MONTHS}
    return tuple(
        word
        for word in words.words_of(re.sub(r"(?i)part\W?_?\d+", "", name))
        if not word.isdigit() and word not in passing
    )


def _table_folder(file: Location) -> Location:
    folder = file.parent
    while is_partition(folder.name):
        folder = folder.parent
    return folder


def _first_table(
    family: _Family, files: list[Location], stated: Keys, encoding: str | None, remarks: Remarks
) -> tuple[Table | None, list[Location]]:
    """The table that one of the first files belongs to, if it can be read, and the files that have other shapes."""
    model = max(files[:_MODELS], key=lambda file: file.info().size)  # a part with few rows tells little
    alike = [model]
    for own_encoding in dict.fromkeys([None, encoding]):
        try:
            opening = Opening.of(model, stated | ({"encoding": own_encoding} if own_encoding else {}))
            alike = _alike(files, model, opening)
            taken = set(alike)
            return _table_of(family, alike, opening), [file for file in files if file not in taken]
        except DataError as error:
            finding = error.findings[0]
        if finding.rule != "encoding":
            break
    problem = finding.examples[0]
    line = f"line {problem.line}: " if problem.line else ""
    fix = "pass --encoding, as in --encoding cp1252" if finding.rule == "encoding" else finding.fix
    for file in alike:
        place = "" if problem.file == str(file) else f"it belongs with {problem.file}: "
        remarks.unused[str(file)] = f"{place}{line}{problem.message}" + (f"; {fix}" if fix else "")
    return None, [file for file in files if str(file) not in remarks.unused]


def _alike(files: Sequence[Location], model: Location, opening: Opening) -> list[Location]:
    """The files that have the model's columns, or are empty."""
    header = opening.sequence([model]).header

    def is_alike(file: Location) -> bool:
        try:
            own_header = opening.sequence([file]).header
        except DataError as error:
            return error.findings[0].rule == EMPTY_FILE
        return len(own_header) == len(header) and len(positions(header, own_header)) == len(set(header))

    return [file for file in files if file == model or is_alike(file)]


def _table_of(family: _Family, files: list[Location], opening: Opening) -> Table:
    folder = _table_folder(files[0])
    has_parts = _PART_NAME.fullmatch(without_format(files[0].name)) or folder != files[0].parent
    keys: Keys = {"path": [file.spelling for file in files] if len(files) > 1 else files[0].spelling}
    name = without_format(files[0].name) if len(files) == 1 else "_".join(family.words)
    fold_keys, fold = _fold_keys(files, opening.wanted)
    is_split = not words.SPLITS.keys().isdisjoint(words.words_of(files[0].name))
    if has_parts and not is_split:
        name = "_".join(family.words) or without_format(folder.absolute().name)
        if _is_all_of(folder, files):
            keys["path"] = folder.spelling
    return replace(read_table(name, files, keys | fold_keys, opening, MOST_BYTES), fold=fold)


def _is_all_of(folder: Location, files: Sequence[Location]) -> bool:
    """Empty files do not count."""
    others = set(matching_files(".", folder)) - set(files)
    return not any(file.info().size for file in others)


def _fold_keys(files: Sequence[Location], header: Sequence[str]) -> tuple[Keys, str | None]:
    """If the files are splits, as train.txt and test.txt are, the keys that make a column of that, and its name."""
    labels = file_labels(files)
    splits = [
        next((words.SPLITS[word] for word in words.words_of(label) if word in words.SPLITS), None) for label in labels
    ]
    if None in splits or "train" not in splits or len(set(splits)) == 1:
        return {}, None
    column = words.unused_name(_FILE_COLUMN, [name.lower() for name in header])
    if "train" in labels and len(set(labels)) == len(set(splits)):
        return {"file_column": column}, column
    cases = " ".join(
        f"WHEN {sql_text(label)} THEN '{split}'" for label, split in dict(zip(labels, splits, strict=True)).items()
    )
    return {"file_column": column, "computed": {column: f"CASE {column} {cases} END"}}, column


def _header_files(files: Sequence[Location]) -> dict[Location, list[str]]:
    """Neo4j keeps users_header.csv beside users.csv. These are such files, with their names."""
    headers = {}
    for file in files:
        try:
            if "header" in file.name.lower() and len(head_lines(file)) == 1:
                headers[file] = list(Opening.of(file, {"header": True}).wanted)
        except DataError:
            continue  # it is remarked on when it is read as a table
    return headers


def _stated_names(file: Location, headers: dict[Location, list[str]]) -> Keys:
    for header_file, names in headers.items():
        stem = re.sub(r"[-_.]?header.*", "", header_file.name, flags=re.IGNORECASE)
        if file.name.startswith(stem):
            return {"names": names}
    return {}
