"""The checks of the column `label`: it names one class in every row, and no root's feature is a copy of it."""

import numpy as np
import polars as pl

from graphetl.arrays.memory import Scratch
from graphetl.arrays.segments import counts_of
from graphetl.arrays.types import I64
from graphetl.arrays.values import Texts, Values, take
from graphetl.errors import Rule
from graphetl.graph.ids import IdIndex
from graphetl.reading.table_data import TableData
from graphetl.records.seeds import Roots
from graphetl.schema.features import Feature
from graphetl.schema.model import Schema
from graphetl.tables.features import columns_of
from graphetl.tables.names import positions
from graphetl.tables.words import category_words, folded
from graphetl.text import quoted

LABEL = "label"


def check_classes(rows: TableData, label: Feature | None) -> None:
    """Flag the class names that are empty, or that only case or Unicode form sets apart from an earlier one."""
    if not (label and label.transform and label.transform.reads_text and rows.source):
        return
    cells = rows.features[LABEL]
    assert isinstance(cells, Texts)
    words = category_words(cells)
    columns = rows.source.expand(columns_of(LABEL, label))

    def flag(rule: Rule, wrong: I64, complaint: str) -> None:
        first_wrong = dict(zip((wrong[::-1] // cells.width).tolist(), wrong[::-1].tolist(), strict=True))
        rows.flag(
            rule, columns[0], np.unique(wrong // cells.width), lambda row: cells.item(first_wrong[row]), complaint
        )

    fix = f"leave such rows out with `where: '\"{columns[0]}\" IS NOT NULL'`, or name their class with `fill`"
    flag(Rule("empty label", fix), np.flatnonzero(counts_of(words.offsets) == 0), "is empty")

    spellings = IdIndex(Scratch())
    codes = spellings.add(words)
    classes = IdIndex(Scratch()).add(Texts.from_arrow(folded(pl.Series(spellings.ids.to_arrow())).to_arrow()))
    first_spellings = np.unique(classes, return_index=True)[1][classes]
    wrong = np.flatnonzero(first_spellings[codes] != codes)
    if len(wrong):
        example = quoted(spellings.ids.item(first_spellings[codes[wrong[0]]]))
        rule = Rule("label spelling", f"spell each class one way, such as {example}")
        flag(rule, wrong, "differs from an earlier class only in case or Unicode form")


def check_not_copied(schema: Schema, samples: TableData, roots: Roots, nodes: TableData) -> None:
    """Refuse a feature of the roots that has the label's name and values in another file, which lineage cannot show."""
    label = schema.samples.columns.get(LABEL)
    if not (samples.source and nodes.source and (label or LABEL in samples.texts)):
        return
    label_columns = samples.source.expand(columns_of(LABEL, label)) if label else [LABEL]
    for name, feature in schema.nodes[roots.type].read_features.items():
        columns = nodes.source.expand(columns_of(name, feature))
        if not (shared := positions(label_columns, columns)) or (label and label.part) != feature.part:
            continue
        column, (place, *_) = next(iter(shared.items()))
        is_same_file = samples.source.files_of(column) & nodes.source.files_of(columns[place])
        labels = samples.features[LABEL] if label else samples.texts[LABEL]
        is_allowed = positions(schema.samples.allow_label_inputs, [column, LABEL])
        if not (is_same_file or is_allowed) and _holds(take(nodes.features[name], roots.nodes.keys), place, labels):
            message = f"reads the column {quoted(column)}, which is the label, so each root would carry its own answer"
            fix = f"remove that column from the features, or add `allow_label_inputs: [{column}]` to `samples`"
            raise schema.error(("nodes", roots.type, "features", name), message, fix)


def _holds(feature: Values, place: int, labels: Values) -> bool:
    """Whether one position of the roots' feature has the labels' values."""
    if not isinstance(feature, np.ndarray | Texts) or len(feature) != len(labels):
        return False
    return _spelled(feature, place).equals(_spelled(labels, 0))


def _spelled(values: Values, place: int) -> pl.Series:
    if isinstance(values, Texts):
        return pl.Series(category_words(values).to_arrow()).gather_every(values.width, place)
    assert isinstance(values, np.ndarray)
    return pl.Series(values[:, place].astype(np.float32)).cast(pl.String).str.strip_suffix(".0")
