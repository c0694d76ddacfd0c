"""Link samples of an undirected edge type, whose rows may list a pair either way round, or both."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from graphetl.arrays.hashing import GOLDEN, hash_texts, mix
from graphetl.arrays.types import Array, Mask
from graphetl.arrays.values import Texts, take


def is_mirror(firsts: Array, seconds: Array, keys: Sequence[Array]) -> Mask:
    """Which rows merely mirror an earlier row that has the same keys. Each row is mirrored at most once."""
    pair = {"low": np.minimum(firsts, seconds), "high": np.maximum(firsts, seconds)}
    frame = pl.DataFrame(pair | {str(number): key for number, key in enumerate(keys)})
    copy_number = pl.int_range(pl.len()).over(*frame.columns, "forward")
    copies = frame.with_columns(forward=firsts <= seconds).select(*frame.columns, copy=copy_number)
    return ~copies.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy()


def shuffle_ends(firsts: Array, seconds: Array, ids: Texts) -> tuple[Array, Array]:
    """Each pair in an order that a hash of its ids chooses.

    Files tend to list the smaller id first, and a drawn negative has no such order, so it would give the label away.
    """
    first_hashes = hash_texts(take(ids, firsts.astype(np.int64)))
    second_hashes = hash_texts(take(ids, seconds.astype(np.int64)))
    stays = mix(first_hashes * GOLDEN + second_hashes) <= mix(second_hashes * GOLDEN + first_hashes)
    return np.where(stays, firsts, seconds), np.where(stays, seconds, firsts)
