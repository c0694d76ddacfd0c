"""The keys of samples that have no id of their own. They follow from what a sample is, and not from where it stands."""

from collections.abc import Mapping, Sequence

import numpy as np

from graphetl.arrays.hashing import GOLDEN, mix
from graphetl.arrays.types import I64, U64
from graphetl.arrays.values import Texts
from graphetl.records.seeds import Roots
from graphetl.sampling import growth_kernels


def keys_of(roots: Sequence[Roots], times: I64 | None, ids: Mapping[str, Texts], splits: I64 | None = None) -> U64:
    """[samples]: a hash of each one's roots and time. The second of two equal samples gets another, and so on.

    `ids` are those of all nodes, by type. Equal samples are counted within each of `splits`, so that no split's keys
    depend on another's.
    """
    keys = np.zeros(len(roots[0].nodes), np.uint64)
    for some in roots:
        growth_kernels.mix_into(keys, root_sums(some, ids[some.type]))
    if times is not None:
        growth_kernels.mix_into(keys, times.view(np.uint64))
    return _told_apart(keys, splits) if len(keys) > 1 else keys


def root_sums(roots: Roots, ids: Texts) -> U64:
    """[samples]: a sum over the hashes of each one's root ids, so that their order does not count."""
    sums = np.empty(len(roots.nodes), np.uint64)
    growth_kernels.sum_hashes(ids.offsets, ids.data, roots.nodes.indptr, roots.nodes.keys, sums)
    return sums


def _told_apart(keys: U64, splits: I64 | None) -> U64:
    split_keys = keys if splits is None else keys + splits.astype(np.uint64) * GOLDEN
    ordered = np.sort(split_keys)
    if (ordered[1:] != ordered[:-1]).all():
        return keys
    earlier_copies = np.empty(len(keys), np.uint64)
    earlier_copies[np.argsort(split_keys, kind="stable")] = np.arange(len(keys)) - np.searchsorted(ordered, ordered)
    return np.where(earlier_copies > 0, mix(keys + earlier_copies * GOLDEN), keys)


def epoch_keys(keys: U64, epoch: int) -> U64:
    """Other keys for each epoch after the first."""
    return mix(keys ^ mix(np.array([epoch], np.uint64) * GOLDEN)) if epoch else keys
