"""The nodes that negatives are drawn from, for the strategies other than `uniform`."""

from typing import NamedTuple

import numpy as np

from graphetl.arrays.types import I64, U64, Array
from graphetl.graph.pairs import pair_keys
from graphetl.sampling.partner_request import Pool


class KnownLinks(NamedTuple):
    """The predicted edges that some samples may know of, from a first root's side to a second's. Each is [edges]."""

    firsts: Array
    seconds: Array
    times: I64  # when the edge and both its ends exist


def by_degree(links: KnownLinks, second_hashes: U64, sample_times: I64 | None, count: int) -> Pool:
    """Each node once for each of its edges before the sample's time. `second_hashes` is by node."""
    order = np.lexsort((second_hashes[links.seconds], links.times))  # so that the rows' order does not count
    sizes = np.full(count, len(order)) if sample_times is None else np.searchsorted(links.times[order], sample_times)
    return Pool(links.seconds[order], np.zeros(count, np.int64), sizes, has_repeats=True)


def historical(links: KnownLinks, second_hashes: U64, first_roots: I64, sample_times: I64) -> Pool:
    """The nodes that each sample's first root has had an edge to before its time, each once."""
    by_time = np.argsort(links.times)
    _, earliest = np.unique(pair_keys(links.firsts, links.seconds)[by_time], return_index=True)
    firsts, seconds, times = (column[by_time[earliest]] for column in links)
    order = np.lexsort((second_hashes[seconds], times, firsts))

    sorted_times = np.sort(times)

    def place(nodes: Array, moments: I64) -> I64:
        """One number that sorts as (node, time) does."""
        return nodes.astype(np.int64) * (len(times) + 1) + np.searchsorted(sorted_times, moments)

    starts = np.searchsorted(firsts[order], first_roots)
    stops = np.searchsorted(place(firsts, times)[order], place(first_roots, sample_times))
    return Pool(seconds[order], starts, stops - starts, has_repeats=False)
