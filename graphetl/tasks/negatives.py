"""Add pairs that are not links to a set of link samples."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphetl.arrays.memory import Scratch
from graphetl.arrays.types import I64
from graphetl.arrays.values import Texts, Values, take
from graphetl.errors import Rule
from graphetl.graph.ids import find_repeats
from graphetl.live.records import LiveNegatives
from graphetl.reading.attributes import Attribute
from graphetl.reading.table_data import TableData
from graphetl.records.seeds import Roots
from graphetl.sampling.partner_request import PartnerRequest
from graphetl.sampling.partners import NONE
from graphetl.schema.model import Schema
from graphetl.tables.report import Report
from graphetl.tasks.negative_draws import Drawn, NegativeDraws
from graphetl.tasks.sample_set import SampleSet, sample_keys
from graphetl.text import quoted

POSITIVE_ID = "positive_id"


def add_negatives(
    schema: Schema,
    positives: SampleSet,
    table: TableData,
    nodes: Mapping[str, TableData],
    edges: Mapping[str, TableData],
    report: Report,
    scratch: Scratch,
) -> SampleSet:
    """Each positive, then its negatives. These copy its other columns, so that no column gives the label away.

    `table` has one row for each positive, to report problems by.
    """
    _check_label(schema, positives, table)
    if POSITIVE_ID in positives.columns:
        message = f"the dataset would have two columns called {quoted(POSITIVE_ID)}"
        raise schema.error(("samples", "negatives"), message, "rename the table's")
    draws = NegativeDraws(schema, positives, table, nodes, edges, report, scratch)
    drawn = draws.draw()
    training_request = draws.training_request if schema.output.samples == "live" else None

    origins, ranks, seconds = _in_order(positives, drawn)
    samples = positives.take(origins)
    second = Roots.one_each(positives.roots[1].type, seconds)
    roots = [samples.roots[0], second]
    ids = _ids_of(schema, samples.ids, ranks, scratch)
    label = positives.columns.get("label")
    labels = (ranks == 0).astype(label.dtype if isinstance(label, np.ndarray) else np.int64)
    texts = {schema.root_columns[1]: take(nodes[second.type].id_texts, second.nodes.keys), samples.id_column: ids}
    columns: dict[str, Values] = {**texts, "label": labels[:, None], POSITIVE_ID: samples.ids}
    attributes = {name: Attribute.of_text(values, is_declared=False) for name, values in texts.items()}
    return replace(
        samples,
        ids=ids,
        keys=sample_keys(schema, ids, roots, samples.times, samples.splits, nodes),
        roots=roots,
        columns=samples.columns | columns,
        attributes=samples.attributes | attributes | {"label": Attribute(labels)},
        is_negative=ranks > 0,
        training_negatives=training_request and _to_draw_again(schema, *training_request, origins, ranks),
    )


def _to_draw_again(schema: Schema, asking: I64, request: PartnerRequest, origins: I64, ranks: I64) -> LiveNegatives:
    """`asking` has the positives of the request. `origins` and `ranks` are as from `_in_order`."""
    places = np.full(origins[-1] + 1, -1)
    places[asking] = np.arange(len(asking))
    rows = np.flatnonzero((ranks > 0) & (places[origins] >= 0))
    is_keyed_by_id = isinstance(schema.samples.id, str)
    return LiveNegatives(request, rows, places[origins[rows]], ranks[rows] - 1, schema.root_columns[1], is_keyed_by_id)


def _in_order(positives: SampleSet, drawn: list[Drawn]) -> tuple[I64, I64, I64]:
    """Each sample's positive, its rank among that one's negatives, and its second root. Rank 0 is the positive."""
    pieces = [(np.arange(len(positives)), np.zeros(len(positives), np.int64), positives.roots[1].nodes.keys)]
    for rows, partners in drawn:
        places, ranks = np.nonzero(partners != NONE)
        pieces.append((rows[places], ranks + 1, partners[places, ranks]))
    origins, ranks, seconds = map(np.concatenate, zip(*pieces, strict=True))
    order = np.argsort(origins, kind="stable")
    return origins[order], ranks[order], seconds[order]


def _ids_of(schema: Schema, positive_ids: Texts, ranks: I64, scratch: Scratch) -> Texts:
    suffixes = take(Texts.of(["", *(f":neg{rank + 1}" for rank in range(ranks.max()))]), ranks)
    joined = pc.binary_join_element_wise(positive_ids.to_arrow(), suffixes.to_arrow(), pa.scalar("", pa.large_string()))
    ids = Texts.from_arrow(joined)
    repeats, groups = find_repeats(ids, scratch)
    if len(np.unique(groups)) < len(groups):
        message = f"a negative's id, {ids.item(repeats[0])}, is already a sample's"
        raise schema.error(("samples", "negatives"), message)
    return ids


def _check_label(schema: Schema, positives: SampleSet, table: TableData) -> None:
    label = positives.columns.get("label")
    declared = schema.samples.columns.get("label")
    if declared and (declared.transform or declared.read_dtype == "string" or (declared.dim or 1) > 1):
        raise schema.error(("samples", "columns", "label"), "with `negatives`, the label is a plain 1 or 0")
    if label is not None:
        cells = label if isinstance(label, Texts) else np.asarray(label)[:, 0]
        ones = np.isin(cells.to_numpy(), ["1", "1.0", "true", "True"]) if isinstance(cells, Texts) else cells == 1
        rule = Rule(
            "not a positive", "with `negatives` every row is a positive: pick them with `where`, or rename the column"
        )
        table.flag(rule, "label", np.flatnonzero(~ones), cells, "is not 1")
