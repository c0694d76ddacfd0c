"""Read the file that `--roots` names as a sample table, with those of the schema's columns that it has."""

from collections.abc import Sequence
from dataclasses import replace

from graphetl.arrays.memory import Scratch
from graphetl.arrays.values import Texts
from graphetl.errors import DatasetError
from graphetl.graph.ids import IdIndex
from graphetl.live.serving import LiveRequests
from graphetl.reading.conversion import Request
from graphetl.reading.duplicates import without_repeats
from graphetl.reading.node_columns import NodeColumn
from graphetl.reading.reader import TableReader
from graphetl.reading.table_data import TableData
from graphetl.reading.timing import SAMPLES, settle_new_samples
from graphetl.schema.csv import Csv
from graphetl.schema.features import Feature
from graphetl.schema.model import Schema
from graphetl.schema.samples import Samples
from graphetl.schema.tables import Reference
from graphetl.sql.expression import Expression
from graphetl.storage.locations import Location
from graphetl.storage.patterns import matching_files
from graphetl.tables.features import columns_of
from graphetl.tables.file_sequence import FileSequence
from graphetl.tables.names import matching, positions
from graphetl.tables.parts import TableFile
from graphetl.tasks.labels import LABEL
from graphetl.tasks.sample_table import ROOT_NAMES


class RootsFile:
    """A table of new samples, before it is read."""

    def __init__(self, pattern: str, schema: Schema, requests: LiveRequests) -> None:
        self._pattern = pattern
        self._schema = schema
        self._requests = requests
        files = matching_files(pattern, schema.data)
        if not files:
            raise DatasetError(f"there is no file {Location.of(pattern)}")
        expected = [*(root.column for root in schema.samples.references), requests.id_column, requests.time_column]
        self._header = FileSequence(TableFile.below(schema.data, files), Csv(), list(filter(None, expected))).header
        self._computed: dict[str, str] = {}  # those of the schema's that it lacks, and has the inputs for
        for name, sql in schema.sample_spelling.computed.items():
            inputs = [str(column) for column in Expression(sql).columns]
            if all(map(self.has, inputs)) and (name in inputs or not self.has(name)):
                self._computed[name] = sql

    @property
    def has_one_column(self) -> bool:
        """Whether it is only a list of ids."""
        return len(self._header) == 1

    def has(self, column: str | None) -> bool:
        """Whether it has a column, or one that fits a pattern."""
        if column is None:
            return False
        return column in self._computed or bool(
            positions([column], self._header) or ("*" in column and matching(column, self._header))
        )

    def spec(self, shape: Samples, reads_time: bool, reads_label: bool) -> Samples:
        """`shape`, which says what the samples' roots are, with the keys that read them from this file."""
        own = self._schema.sample_spelling
        columns = {name: feature for name, feature in own.columns.items() if self._has_feature(name, feature)}
        if not reads_label:  # it may well be empty
            columns.pop(LABEL, None)
        if not reads_time:
            columns.pop(str(own.time), None)
        needs_id = shape.level == "group" or shape.members is not None
        has_id = needs_id or (self._requests.is_keyed_by_id and self.has(self._requests.id_column))
        found = {
            "path": [self._pattern],
            "id": self._requests.id_column if has_id else shape.id,
            "time": own.time if reads_time else None,
            "time_format": own.time_format,
            "time_unit": own.time_unit,
            "computed": self._computed,
            "columns": columns,
            "attributes": {name: dtype for name, dtype in own.attributes.items() if self.has(name)},
        }
        return shape.model_copy(update=found | {"csv": self._csv(shape)})

    def _has_feature(self, name: str, feature: Feature) -> bool:
        return all(map(self.has, columns_of(name, feature)))

    def _csv(self, shape: Samples) -> Csv:
        """A sole column may be named after its type or its table's `id`, or may start with an id and have no name."""
        wanted = shape.references[0].column if shape.references else self._requests.id_column
        if not self.has_one_column or self.has(wanted):
            return Csv()
        node_type = str(shape.references[0].type) if shape.references else "graph"
        names = ["id", node_type, f"{node_type}_id", "node_id", "node"]
        if (nodes := self._schema.nodes.get(node_type)) and isinstance(nodes.id, str):
            names.append(nodes.id)
        root_nodes = self._requests.roots.get(node_type)
        if root_nodes and root_nodes.lookup.find(Texts.of(self._header))[0] >= 0:
            return Csv(names=[str(wanted)], header=False)
        return Csv(names=[str(wanted)], header=True) if any(map(self.has, names)) else Csv()


def read_roots(reader: TableReader, spec: Samples, requests: LiveRequests) -> TableData:
    """The rows of a file of roots, with settled times."""
    scratch = reader.resources.scratch
    roots = _node_columns(reader.schema, spec.references, requests, scratch)
    texts = [name for name in (spec.time, *spec.attributes) if name]
    if spec.level == "graph" and spec.root:
        roots = [replace(roots[0], is_list=True)]
        texts.append(roots[0].column)
    table = reader.read(Request(SAMPLES, spec, spec.columns, roots, texts, with_other_columns=True))
    if isinstance(spec.id, str) and spec.level != "group":
        table = without_repeats(table, table.id_texts, spec.id, "error", scratch)
    are_steps = requests.clock is not None and requests.clock.step_decimals is not None
    day_first = requests.clock.day_first if requests.clock else None
    return settle_new_samples(table, spec, are_steps, requests.step_decimals, day_first, scratch)


def _node_columns(
    schema: Schema, references: Sequence[Reference], requests: LiveRequests, scratch: Scratch
) -> list[NodeColumn]:
    indexes = {str(reference.type): IdIndex(scratch) for reference in references}
    for node_type, index in indexes.items():
        index.add(requests.roots[node_type].lookup.ids)
    columns = []
    for name, reference in zip(ROOT_NAMES, references, strict=False):
        node_type = str(reference.type)
        spelling = schema.nodes[node_type].id_spelling
        described = f"the id of any {node_type}"
        columns.append(
            NodeColumn(name, str(reference.column), node_type, spelling, indexes[node_type], "error", described)
        )
    return columns
