"""Find the categorical features and sample columns that read one source column, and so share one vocabulary."""

from collections.abc import Hashable, Iterator, Mapping

from graphetl.preparing.inputs import Inputs
from graphetl.reading.lineage import TableLineage
from graphetl.reading.table_data import TableData
from graphetl.schema.features import Feature
from graphetl.schema.model import Key
from graphetl.tables.features import columns_of

_CATEGORICAL_TRANSFORMS = ("category", "one_hot")


def group_by_vocabulary(inputs: Inputs) -> list[list[Key]]:
    """Return the groups of two or more features and sample columns that share a vocabulary, by their schema keys."""
    groups: list[tuple[set[Hashable], list[Key]]] = []
    for key, origins in _list_categorical_features(inputs):
        overlapping = [group for group in groups if not origins.isdisjoint(group[0])]
        groups = [group for group in groups if origins.isdisjoint(group[0])]
        keys = [other_key for _, other_keys in overlapping for other_key in other_keys]
        groups.append((origins.union(*(others for others, _ in overlapping)), [*keys, key]))
    return [keys for _, keys in groups if len(keys) > 1]


def _list_categorical_features(inputs: Inputs) -> Iterator[tuple[Key, set[Hashable]]]:
    schema = inputs.schema
    for name, nodes in schema.nodes.items():
        yield from _trace_features(("nodes", name, "features"), nodes.features, inputs.nodes[name], nodes.computed)
    for name, edges in schema.edges.items():
        yield from _trace_features(("edges", name, "features"), edges.features, inputs.edges[name], edges.computed)
    computed = schema.sample_spelling.computed
    yield from _trace_features(("samples", "columns"), schema.samples.columns, inputs.sample_rows, computed)


def _trace_features(
    key: Key, features: Mapping[str, Feature], table: TableData, computed: Mapping[str, str]
) -> Iterator[tuple[Key, set[Hashable]]]:
    """Yield each categorical feature's key, with what identifies the words that it reads."""
    categorical = {
        name: feature
        for name, feature in features.items()
        if feature.transform and feature.transform.kind in _CATEGORICAL_TRANSFORMS
    }
    if not (categorical and table.source):
        return
    lineage = TableLineage(table.source, computed)
    for name, feature in categorical.items():
        origins = lineage.identify_columns(columns_of(name, feature))
        yield (*key, name), {(origin, feature.type, feature.part) for origin in origins}
