"""`draw` against plain Python, and `sample` on a graph that no table made."""

import random
from collections import Counter
from itertools import pairwise, permutations

import numpy as np
import pytest

from graphetl.arrays.hashing import GOLDEN, mix
from graphetl.graph.adjacency import Adjacency
from graphetl.graph.graph import EdgeSet, Graph, HopIndex, NodeSet
from graphetl.records.items import Store
from graphetl.records.seeds import Roots, Seeds
from graphetl.sampling.draws import Choices, TooManyEdges, draw, sums_before
from graphetl.sampling.plan import ALL, DrawRule, Plan, Step, Walk
from graphetl.sampling.sampler import sample
from support import assert_close

DEGREES = [0, 1, 2, 5, 9, 40, 600]  # a weighted draw searches the last node as a hub
OFFSETS = np.cumsum([0, *DEGREES])
SLOTS = int(OFFSETS[-1])
SOURCES = np.random.default_rng(0).integers(3, size=SLOTS, dtype=np.int32)  # so few that a ban hides many edges
WEIGHTS = np.random.default_rng(1).choice([0.5, 1.0, 30.0], SLOTS)
RANKS = np.random.default_rng(2).permutation(SLOTS)
SLOTS_BY_RANK = np.concatenate([start + np.argsort(RANKS[start:stop]) for start, stop in pairwise(OFFSETS)])

ADJACENCY = Adjacency(OFFSETS, SOURCES, None)
PLAIN = HopIndex(ADJACENCY)
WEIGHTED = HopIndex(ADJACENCY, weights=WEIGHTS, weight_sums=sums_before(OFFSETS, WEIGHTS))

# Each way to draw: its index, its method, and whether it replaces.
WAYS = {
    "uniform": (PLAIN, "uniform", False),
    "uniform with replacement": (PLAIN, "uniform", True),
    "weighted": (WEIGHTED, "weighted", False),
    "weighted with replacement": (WEIGHTED, "weighted", True),
    "first": (PLAIN, "topk", False),
    "last": (HopIndex(ADJACENCY, np.arange(SLOTS) // 3, is_best_last=True), "topk", False),
    "ranked": (HopIndex(ADJACENCY, ranks=RANKS), "topk", False),
    "ranked and listed": (HopIndex(ADJACENCY, ranks=RANKS, slots_by_rank=SLOTS_BY_RANK), "topk", False),
}
SORT_KEYS = {"first": int, "last": lambda slot: -(slot // 3), "ranked": RANKS.take, "ranked and listed": RANKS.take}


def hashes(numbers):
    return mix((np.array(numbers, np.uint64) + np.uint64(1)) * GOLDEN)


def choices_of(items):
    """From each item's node, first slot, end slot and banned source."""
    nodes, starts, stops, banned = map(np.array, zip(*items, strict=True))
    return Choices(nodes, starts, stops, hashes(range(len(items))), banned)


@pytest.fixture(params=["some bans", "no bans"])
def choices(request):
    """Each node with each ban, once with all of its slots and once with a stretch of them, as in a time window."""
    rng = random.Random(0)
    items = []
    for node, (start, stop) in enumerate(pairwise(OFFSETS.tolist())):
        for ban in (-1, 0, 1, 2):
            stretch = sorted(rng.randint(start, stop) for _ in range(2))
            items += [(node, start, stop, ban), (node, *stretch, ban)]
    choices = choices_of(items)
    return choices if request.param == "some bans" else choices._replace(banned=choices.banned[:0])


def allowed_slots(choices):
    """For each item, the slots that it may draw."""
    bans = choices.banned if len(choices.banned) else [-1] * len(choices.nodes)
    items = zip(choices.starts, choices.stops, bans, strict=True)
    return [[slot for slot in range(start, stop) if SOURCES[slot] != ban] for start, stop, ban in items]


def drawn_slots(way, fanout, choices, most_edges=ALL):
    """For each item, the slots that it draws, in order."""
    index, method, replace = WAYS[way]
    counts, slots = draw(index, DrawRule(fanout, method, replace), choices, most_edges)
    assert counts.sum() == len(slots)
    return [own.tolist() for own in np.split(slots, counts.cumsum()[:-1])]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("fanout", [1, 3, 50])
def test_a_draw_takes_distinct_allowed_slots_up_to_the_fanout(way, fanout, choices):
    for drawn, allowed in zip(drawn_slots(way, fanout, choices), allowed_slots(choices), strict=True):
        most = min(fanout, len(allowed))
        least = min(most, 1) if "replacement" in way else most
        assert least <= len(drawn) <= most
        assert len(set(drawn)) == len(drawn)
        assert set(drawn) <= set(allowed)


@pytest.mark.parametrize("way", [way for way in WAYS if "replacement" not in way])
@pytest.mark.parametrize("fanout", [max(DEGREES) + 1, ALL])
def test_a_fanout_above_the_degree_takes_every_allowed_slot(way, fanout, choices):
    assert list(map(sorted, drawn_slots(way, fanout, choices))) == allowed_slots(choices)


@pytest.mark.parametrize("way", WAYS)
def test_a_smaller_fanout_draws_the_first_of_what_a_larger_one_draws(way, choices):
    draws = [drawn_slots(way, fanout, choices) for fanout in (1, 2, 7, 50, 700)]
    for smaller, larger in pairwise(draws):
        assert smaller == [many[: len(few)] for few, many in zip(smaller, larger, strict=True)]


@pytest.mark.parametrize("way", SORT_KEYS)
@pytest.mark.parametrize("fanout", [1, 3, 50, ALL])
def test_topk_takes_the_best_slots_in_order(way, fanout, choices):
    best = [sorted(allowed, key=SORT_KEYS[way])[:fanout] for allowed in allowed_slots(choices)]
    assert drawn_slots(way, fanout, choices) == best


def chances_of_two_draws(weights, replace):
    """The chance of each result, from the weight of each slot. A slot that is drawn twice is listed once."""
    whole = sum(weights.values())
    chances = {}
    for first, second in permutations(weights, 2):
        left = whole if replace else whole - weights[first]
        chances[first, second] = weights[first] / whole * weights[second] / left
    if replace:
        chances |= {(slot,): (weight / whole) ** 2 for slot, weight in weights.items()}
    return chances


@pytest.mark.parametrize("way", [way for way in WAYS if way not in SORT_KEYS])
@pytest.mark.parametrize("ban", [-1, 0])
def test_random_draws_have_the_right_chances(way, ban):
    _, method, replace = WAYS[way]
    node = DEGREES.index(9)
    item = (node, OFFSETS[node] + 1, OFFSETS[node + 1], ban)
    (allowed,) = allowed_slots(choices_of([item]))
    weights = {slot: WEIGHTS[slot] if method == "weighted" else 1 for slot in allowed}
    observed = Counter(map(tuple, drawn_slots(way, 2, choices_of([item] * 10_000))))
    assert_close(observed, chances_of_two_draws(weights, replace))


def test_a_draw_that_could_pass_the_limit_is_refused():
    choices = choices_of([(DEGREES.index(600), OFFSETS[-2], OFFSETS[-1], -1)] * 2)
    assert list(map(len, drawn_slots("uniform", 3, choices, most_edges=6))) == [3, 3]
    with pytest.raises(TooManyEdges):
        drawn_slots("uniform", 3, choices, most_edges=5)


NODES = 30
SEED_NUMBERS = list(range(12))


def is_training(number):
    return number % 3 != 0


def sampled_edges(numbers, epoch=0):
    """By seed number, the (source, target) pairs of two hops over a graph in which each node has an edge from all."""
    adjacency = Adjacency(np.arange(NODES + 1) * NODES, np.tile(np.arange(NODES, dtype=np.int32), NODES), None)
    graph = Graph(
        nodes={"n": NodeSet(Store({}), hashes(range(100, 100 + NODES)))},
        edges={"e": EdgeSet("n", "n", Store({}), times=None, indexes=[HopIndex(adjacency)])},
    )
    step = Step("e", "n", "n", index=0, rule=DrawRule(fanout=3))
    walk = Walk(hops=[[step], [step]], induced=[])
    plan = Plan(walk, walk, keep="sampled", window=None, merge=True, expands_once=True)
    seeds = Seeds(
        keys=hashes(numbers),
        roots=[Roots.one_each("n", np.array(numbers) % 4)],  # so some seeds differ only in their keys
        times=None,
        attributes={},
        is_training=is_training(np.array(numbers)),
    )

    (subgraphs,) = sample(graph, plan, seeds, epoch)
    edges = subgraphs.edges["e"]
    pairs = subgraphs.nodes["n"].rows[edges.index].T.tolist()
    spans = zip(numbers, pairwise(edges.offsets), strict=True)
    return {number: list(map(tuple, pairs[start:stop])) for number, (start, stop) in spans}


def test_the_root_and_each_node_that_it_reaches_draw_the_fanout():
    for number, edges in sampled_edges(SEED_NUMBERS).items():
        root = number % 4
        reached = [source for source, target in edges if target == root]
        assert Counter(target for _, target in set(edges)) == dict.fromkeys([root, *reached], 3)


def test_seeds_with_one_root_and_other_keys_draw_other_edges():
    assert len(set(map(frozenset, sampled_edges(SEED_NUMBERS).values()))) == len(SEED_NUMBERS)


@pytest.mark.parametrize("epoch", [0, 1])
def test_a_seeds_place_among_the_seeds_does_not_count(epoch):
    together = sampled_edges(SEED_NUMBERS, epoch)
    assert sampled_edges(random.Random(0).sample(SEED_NUMBERS, len(SEED_NUMBERS)), epoch) == together
    for number in SEED_NUMBERS:
        assert sampled_edges([number], epoch) == {number: together[number]}


def test_each_epoch_draws_other_edges_for_training_seeds_and_the_same_for_held_out_ones():
    epochs = [sampled_edges(SEED_NUMBERS, epoch) for epoch in range(4)]
    for number in SEED_NUMBERS:
        different = {frozenset(edges[number]) for edges in epochs}
        assert len(different) == (len(epochs) if is_training(number) else 1)


def test_an_epoch_can_be_drawn_again():
    first = sampled_edges(SEED_NUMBERS, epoch=2)
    sampled_edges(SEED_NUMBERS, epoch=3)
    assert sampled_edges(SEED_NUMBERS, epoch=2) == first
