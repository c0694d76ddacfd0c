"""A request, as Python values, to seeds."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from graphetl.arrays.hashing import hash_texts
from graphetl.arrays.segments import counts_of, offsets_of, owners
from graphetl.arrays.threads import cached_property
from graphetl.arrays.types import I64, Array
from graphetl.arrays.values import Sparse, Texts
from graphetl.errors import RequestError
from graphetl.expressions.scientific_ids import expand_scientific_ids
from graphetl.graph.ids import IdIndex, unified_id
from graphetl.graph.members import all_graphs, members_of
from graphetl.live.arguments import convert_to_python, is_sequence
from graphetl.live.serving import AttributeType, LiveRequests
from graphetl.records.seeds import AttributeValues, Roots, Seeds
from graphetl.sampling.keys import keys_of
from graphetl.sampling.temporal import TemporalFilter
from graphetl.text import listed, quoted


class Request(NamedTuple):
    """The arguments of `Graph.sample` that say what to draw."""

    roots: Iterable[Any]
    time: Any
    type: str | None
    ids: Iterable[Any] | None
    attributes: Mapping[str, Any]


class Resolved(NamedTuple):
    """A request's seeds, and the columns that its batch has."""

    seeds: Seeds
    single_type: str | None  # if the samples are single nodes, and the dataset's are not
    columns: dict[str, Array]


class Resolver:
    """Resolves requests to one dataset. Threads may share it."""

    def __init__(self, requests: LiveRequests, level: str, root_types: Sequence[str]) -> None:
        self._requests = requests
        self._level = level
        self._root_types = root_types

    def resolve(self, request: Request) -> Resolved:
        """Raises `RequestError` for a request that the dataset cannot answer."""
        known = self._requests
        items = _listed(request.roots, "roots")
        single_type = self._single_type(items, request.type)
        roots, columns = self._roots(items, single_type)
        times = self._times(request.time, roots, len(items))
        if times is not None:
            self._refuse_late_roots(roots, times)
        if request.ids is not None:
            columns[known.id_column] = _id_texts(_each(request.ids, len(items), "ids"))

        if known.is_keyed_by_id and len(columns.get(known.id_column, ())) == len(items) > 0:
            keys = hash_texts(Texts.of(columns[known.id_column]))
        else:
            keys = keys_of(roots, times, known.root_ids)
        attributes = self._attributes(request, columns, times, len(items))
        seeds = Seeds(keys, roots, times, attributes, known.hides_held_out(keys, times, len(roots)))
        return Resolved(seeds, single_type, {name: np.array(texts, object) for name, texts in columns.items()})

    def _single_type(self, items: Sequence[Any], asked: str | None) -> str | None:
        if asked is None and (self._level != "link" or not items or is_sequence(items[0])):
            return None
        node_type = self._requests.root_type(asked, "pass pairs, or name one with `type`")
        return None if self._level == "node" else node_type

    def _roots(self, items: Sequence[Any], single_type: str | None) -> tuple[list[Roots], dict[str, list[str]]]:
        """The roots, and their ids by the column that the dataset has them in."""
        known = self._requests
        if single_type or self._level == "node":
            node_type = single_type or self._root_types[0]
            ids = _id_texts(items)
            return [Roots.one_each(node_type, self.numbers(node_type, ids))], {known.column_of(node_type): ids}
        if self._level == "link":
            ends = _ends_of(items)
            roots = [
                Roots.one_each(name, self.numbers(name, ids)) for name, ids in zip(self._root_types, ends, strict=True)
            ]
            return roots, dict(zip(known.root_columns, ends, strict=True))
        if known.graph_ids:
            ids = _id_texts(items)
            return self._members(ids), {known.id_column: ids}

        groups = [_id_texts(convert_to_python(item) if is_sequence(item) else [item]) for item in items]
        if not all(groups):
            raise RequestError("a sample needs at least one root")
        ids = [node for group in groups for node in group]
        offsets = offsets_of(np.array([len(group) for group in groups], np.int64))
        (node_type,) = self._root_types
        roots = [Roots(node_type, Sparse(offsets, self.numbers(node_type, ids), None, 0))]
        return roots, dict.fromkeys(known.root_columns, ids)

    def numbers(self, node_type: str, ids: Iterable[Any]) -> I64:
        """The `n_id` of some nodes of a root type."""
        nodes = self._requests.roots[node_type]
        texts = _id_texts(_listed(ids, "ids"))
        keys = Texts.of([*map(unified_id, texts)] if nodes.unifies_ids else texts)
        numbers = nodes.lookup.find(keys)
        if nodes.unifies_ids and numbers.min(initial=0) < 0:  # only now, since 0.2.0 stores 1.0e1 as it is written
            numbers = np.where(numbers < 0, nodes.lookup.find(expand_scientific_ids(keys)), numbers)
        _refuse_unknown(texts, numbers, node_type)
        return numbers

    @cached_property
    def _graphs(self) -> tuple[IdIndex, list[Roots]]:
        index = all_graphs(self._requests.graph_ids)
        return index, members_of(index, self._requests.graph_ids)

    def _members(self, ids: list[str]) -> list[Roots]:
        index, all_members = self._graphs
        numbers = index.find(Texts.of(ids)).astype(np.int64)
        _refuse_unknown(ids, numbers, "graph")
        return [members.take(numbers) for members in all_members]

    def _times(self, time: Any, roots: Sequence[Roots], count: int) -> I64 | None:
        if time is None and self._requests.root_sample_times is not None:
            return self._requests.get_sample_times(roots[0].nodes.keys, "`time`")
        clock = self._requests.clock_for(time, "`time`")
        if clock is None:
            return None
        if is_sequence(time):
            return np.array([clock.ticks(one) for one in _each(time, count, "time")], np.int64)
        return np.full(count, clock.ticks(time))

    def _refuse_late_roots(self, roots: Sequence[Roots], times: I64) -> None:
        for node_type, nodes in roots:
            if (node_times := self._requests.node_times.get(node_type)) is not None:
                sample_indices = owners(counts_of(nodes.indptr))
                exists = TemporalFilter(times).is_past(
                    node_times.take(nodes.keys), sample_indices, includes_cutoff=True
                )
                if not exists.all():
                    node = self._requests.roots[node_type].lookup.ids.item(nodes.keys[exists.argmin()])
                    raise RequestError(f"the {node_type} {quoted(node)} does not exist yet at the request's time")

    def _attributes(
        self, request: Request, columns: Mapping[str, list[str]], times: I64 | None, count: int
    ) -> dict[str, AttributeValues]:
        """What the hops' filters read of each sample."""
        known = self._requests
        if unread := request.attributes.keys() - known.attributes.keys():
            raise RequestError(f"`attributes` has {listed(sorted(unread))}, which no hop's filter reads")
        attributes = {}
        for name, attribute_type in known.attributes.items():
            given = request.attributes.get(name, columns.get(name, ()))
            if name in request.attributes or name in columns or not count:
                cells = _each(given, count, name) if is_sequence(given) else [given] * count
                attributes[name] = _attribute(name, cells, attribute_type)
            elif times is not None and name in ("time", known.time_column):
                attributes[name] = AttributeValues(times)
            else:
                raise RequestError(f"a hop's filter reads sample.{name}: pass attributes={{{name!r}: ...}}")
        return attributes


def _listed(values: Any, name: str) -> list[Any]:
    if isinstance(values, list):
        return values
    if not is_sequence(values):
        raise RequestError(f"`{name}` takes a list, as in [{values!r}]")
    return list(convert_to_python(values))


def _each(values: Any, count: int, name: str) -> list[Any]:
    """One value for each of the samples."""
    items = _listed(values, name)
    if len(items) != count:
        raise RequestError(f"`{name}` has {len(items):,} values for {count:,} samples")
    return items


def _id_texts(ids: Iterable[Any]) -> list[str]:
    return [node if isinstance(node, str) else _number_text(node) for node in ids]


def _number_text(node: Any) -> str:
    node = convert_to_python(node)
    if not isinstance(node, Integral | str):
        raise RequestError(f"an id is text or a whole number, not {quoted(repr(node))}")
    return str(node)


def _ends_of(pairs: Sequence[Any]) -> list[list[str]]:
    """The first ids of the pairs, and the second ids."""
    pairs = [convert_to_python(pair) for pair in pairs]
    for pair in pairs:
        if not is_sequence(pair) or len(pair) != 2:
            raise RequestError(f"a link's roots are a pair of ids, not {quoted(repr(pair))}")
    return [_id_texts(pair[end] for pair in pairs) for end in (0, 1)]


def _refuse_unknown(ids: Sequence[str], numbers: I64, noun: str) -> None:
    if -1 in numbers.tolist():  # a NumPy reduction takes several times as long for one request
        unknown = dict.fromkeys(quoted(ids[place]) for place in np.flatnonzero(numbers < 0).tolist())
        raise RequestError(f"the dataset has no {noun} with the id {listed(unknown, width=70)}")


def _attribute(name: str, cells: Sequence[Any], attribute_type: AttributeType) -> AttributeValues:
    """None, NaN and empty text are NULL. Text is read as the type, as a table's would be."""
    dtype, clock = attribute_type
    present = [None if cell is None or cell == "" or cell != cell else cell for cell in map(convert_to_python, cells)]
    valid = np.array([cell is not None for cell in present], bool)
    if dtype == "string":
        return AttributeValues(Texts.of(["" if cell is None else str(cell) for cell in present]), valid)
    if clock:
        present = [None if cell is None else clock.ticks(cell) for cell in present]
    try:
        values = pa.array(present).cast(dtype).fill_null(pa.scalar(0).cast(dtype))
    except (pa.ArrowException, OverflowError) as error:
        raise RequestError(f"sample.{name} is {dtype}, and the given values are not: {error}") from None
    return AttributeValues(values.to_numpy(zero_copy_only=False), valid)
