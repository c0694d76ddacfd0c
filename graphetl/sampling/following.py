"""Take one step from a frontier of nodes: find their visible edges, and draw among them."""

from typing import NamedTuple

import numpy as np

from graphetl.arrays.memory import empty
from graphetl.arrays.segments import NOTHING
from graphetl.arrays.types import I64, U64
from graphetl.graph.graph import Graph, HopIndex
from graphetl.sampling import growth_kernels
from graphetl.sampling.draws import Choices, draw
from graphetl.sampling.filtering import FilteredStep
from graphetl.sampling.frontier import Frontier
from graphetl.sampling.plan import Step


class SampledEdges(NamedTuple):
    """The edges that one step has sampled, item after item."""

    counts: I64  # [items]
    slots: I64  # in the step's index
    candidates: I64  # the same edges, as positions in the ranges of `Choices`


def _find_choices(index: HopIndex, step: Step, frontier: Frontier, states: U64, banned: I64) -> Choices:
    """Return the slots of each item's node that its sample may see."""
    nodes = frontier.nodes
    starts = empty(len(nodes))
    stops = empty(len(nodes))
    growth_kernels.find_slots(index.adjacency.indptr, nodes, starts, stops)
    choices = Choices(nodes, starts, stops, states, banned)
    temporal_filter = frontier.temporal_filter
    if index.times is None or temporal_filter is None:
        return choices
    temporal_filter.narrow_ranges(index.times, frontier.offsets, starts, stops)
    root_slots = temporal_filter.find_root_references(step, index, frontier.offsets, nodes, stops)
    return choices if root_slots is None else choices.append_slots(root_slots)


def _states(graph: Graph, step: Step, frontier: Frontier) -> U64:
    """What each item's random numbers follow from. It is empty if the step needs none."""
    states = empty(len(frontier.nodes) if step.rule.is_random else 0, np.uint64)
    if step.rule.is_random:
        node_keys = graph.nodes[step.target].keys
        assert node_keys is not None
        growth_kernels.seed_draws(node_keys, step.salt, frontier.offsets, frontier.nodes, frontier.keys, states)
    return states


def follow(graph: Graph, step: Step, frontier: Frontier, most_edges: int, banned: I64 = NOTHING) -> SampledEdges:
    """The slots of the step's index that each item draws. `banned` is a source for each item to skip, or -1."""
    index = graph.edges[step.edge_type].indexes[step.index]
    choices = _find_choices(index, step, frontier, _states(graph, step, frontier), banned)
    # The kernels that read a weight or a rank by slot cannot take ranges with substituted slots.
    needs_gather = choices.appended_slots is not None and not (index.weights is None and index.ranks is None)
    if step.filters or step.checks_own_times or needs_gather:
        drawn = FilteredStep(graph.edges[step.edge_type], step, frontier, choices).draw(most_edges)
    else:
        drawn = draw(index, step.rule, choices, most_edges)
    return SampledEdges(drawn.counts, choices.resolve_slots(drawn), drawn.slots)
