"""Hashes that are the same on every machine and in every release: draws, splits and `hash` features rest on them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from graphetl.arrays.jit import helper, kernel
from graphetl.arrays.memory import empty, raw
from graphetl.arrays.primitives import load_word
from graphetl.arrays.types import I64, U8, U64, Array, OutU64
from graphetl.arrays.values import Sparse, Texts, Values

GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio: its multiples spread evenly
_ALL_BITS = np.uint64(0xFFFFFFFFFFFFFFFF)


def mix(x: Any) -> Any:
    """SplitMix64's finaliser, for a uint64 or an array of them. It is one to one, and each bit affects all others."""
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


mix_one = helper(mix)  # the same, for kernels


def fraction(x: Any) -> Any:
    """Hashes as numbers in [0, 1), from the 53 highest bits of each."""
    return (x >> np.uint64(11)) * 2.0**-53


@helper
def load_tail(data: U8, start: int, count: int) -> Any:
    """The `count` bytes from data[start], but at most eight, as one little-endian uint64."""
    if count <= 0:
        return np.uint64(0)
    size = min(count, 8)
    if start + 8 <= len(data):
        return load_word(data, start) & (_ALL_BITS >> np.uint64(64 - 8 * size))
    word = np.uint64(0)
    for i in range(size):  # a whole word would reach past the array
        word |= np.uint64(data[start + i]) << np.uint64(8 * i)
    return word


@helper
def hash_bytes(data: U8, start: int, stop: int) -> Any:
    """The hash of data[start:stop], as a uint64."""
    state = np.uint64(stop - start + 1) * GOLDEN
    while stop - start > 8:
        salted_word = load_word(data, start) + np.uint64(stop - start) * GOLDEN
        state = (state + GOLDEN) * np.uint64(5) + mix_one(salted_word)
        start += 8
    return mix_one(state ^ load_tail(data, start, stop - start))


@kernel
def _hash_texts(offsets: I64, data: U8, out: OutU64) -> None:
    for i in range(len(out)):
        out[i] = hash_bytes(data, offsets[i], offsets[i + 1])


def hash_texts(texts: Texts, out: U64 | None = None) -> U64:
    """The hash of each string, as [strings]. They are written to `out`, if it is given."""
    hashes = empty(len(texts.offsets) - 1, np.uint64) if out is None else out
    _hash_texts(texts.offsets, texts.data, hashes)
    return hashes


def hash_one(content: str | bytes) -> np.uint64:
    """The hash of one string, as `hash_texts` gives it."""
    data = np.frombuffer(content.encode() if isinstance(content, str) else content, np.uint8)
    return hash_texts(Texts(np.array([0, len(data)]), data))[0]


def row_hashes(columns: Iterable[Values], count: int) -> U64:
    """A hash of each of `count` rows. It is equal for rows that are equal, bit for bit, in all these columns."""
    combined = np.zeros(count, np.uint64)
    for values in columns:
        for hashes in _column_hashes(values, count):
            combined = mix(combined * GOLDEN + hashes)
    return combined


def _column_hashes(values: Values, count: int) -> list[U64]:
    """Each row's hash. A sparse row has one for its keys and one for its values."""
    if isinstance(values, Sparse):
        return [_hash_segments(items, values.indptr) for items in (values.keys, values.values) if items is not None]
    width = values.width if isinstance(values, Texts) else values.shape[1]
    return [_hash_segments(values, np.arange(count + 1) * width)]


def _hash_segments(items: Array | Texts, offsets: I64) -> U64:
    """The hash of each segment's bytes. A string counts as the eight bytes of its own hash."""
    numbers = hash_texts(items) if isinstance(items, Texts) else items
    return hash_texts(Texts(offsets * numbers.itemsize, raw(numbers)))
