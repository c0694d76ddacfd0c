"""The index of text ids, against a Python dict."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphetl import GraphETLError, limits
from graphetl.arrays import memory
from graphetl.arrays.hashing import GOLDEN, hash_one, mix
from graphetl.arrays.memory import Scratch
from graphetl.arrays.values import Texts
from graphetl.graph.ids import IdIndex, find_repeats

IDS = st.one_of(
    st.integers(0, 300).map(str),  # in the direct table, once that is large enough
    st.text("019/:", max_size=9),  # nearly numbers: "/" and ":" are next to the digits
    st.text("a\0", max_size=3).map("abcdefghi".__add__),  # around the longest id that fits a slot
    st.text(max_size=30),
)


def add_and_check(index, known, ids):
    """Add ids to an index, and to the dict that it should equal."""
    assert index.find(Texts.of(ids)).tolist() == [known.get(text, -1) for text in ids]
    assert index.add(Texts.of(ids)).tolist() == [known.setdefault(text, len(known)) for text in ids]
    assert index.find(Texts.of(list(known))).tolist() == list(known.values())
    assert index.count == len(known)


def ids_with_one_hash():
    """Two ids of 16 bytes. The second word of one cancels the difference that its first word makes."""
    first_words = np.array([1, 2], np.uint64)
    states = mix(first_words + np.full(2, 16, np.uint64) * GOLDEN) + np.full(2, 18 * 5, np.uint64) * GOLDEN
    ids = [words.tobytes() for words in np.stack([first_words, states], axis=1)]
    assert hash_one(ids[0]) == hash_one(ids[1])
    return ids


@given(st.lists(st.lists(IDS, max_size=40), max_size=5))
def test_ids_are_numbered_in_order_of_first_appearance(batches):
    index = IdIndex(Scratch())
    known = {}
    for ids in batches:
        add_and_check(index, known, ids)
    assert index.ids.to_numpy().tolist() == list(known)


@pytest.mark.parametrize(
    "ids",
    [
        ["7", "07", "007", "+7", "7 ", " 7", "7.0", "0", "00", "-0", ""],
        ["9", ":", "10", "/", "1/", "1:", "20"],
        ["\0" * length for length in range(20)],
        ["x" * length + end for length in range(20) for end in "ab"],
    ],
    ids=["spellings of a number", "neighbours of the digits", "zero bytes", "last bytes"],
)
def test_ids_that_look_alike_stay_apart(ids):
    add_and_check(IdIndex(Scratch()), {}, ids)


def test_long_ids_with_one_hash_stay_apart():
    ids = ids_with_one_hash()
    add_and_check(IdIndex(Scratch()), {}, ids)
    _, numbers = find_repeats(Texts.of(ids), Scratch())
    assert numbers.tolist() == [0, 1]


@pytest.mark.parametrize("pattern", ["{}", "u{}", "a rather long id, {}"])
@pytest.mark.parametrize("resident_bytes", [0, 1 << 30], ids=["in files", "in memory"])
def test_numbers_stay_the_same_as_the_index_grows(monkeypatch, tmp_path, pattern, resident_bytes):
    monkeypatch.setattr(memory, "_RESIDENT_BYTES", resident_bytes)
    random = np.random.default_rng(0)
    index = IdIndex(Scratch(str(tmp_path)))
    known = {}
    for size in (1, 63, 64, 65, 1000, 5000):
        add_and_check(index, known, [pattern.format(number) for number in random.integers(0, 20_000, size)])


def test_too_many_ids_are_an_error(monkeypatch):
    monkeypatch.setattr(limits, "NODES_PER_TYPE", 2)
    index = IdIndex(Scratch())
    index.add(Texts.of(["a", "b"]))
    with pytest.raises(GraphETLError, match="can have 2 nodes"):
        index.add(Texts.of(["c"]))


@given(st.lists(st.sampled_from(["1", "a", "a rather long id"]) | IDS, max_size=30))
def test_find_repeats_gives_the_rows_of_repeated_ids(ids):
    counts = Counter(ids)
    expected_rows = [row for row, text in enumerate(ids) if counts[text] > 1]
    known = {}
    rows, numbers = find_repeats(Texts.of(ids), Scratch())
    assert rows.tolist() == expected_rows
    assert numbers.tolist() == [known.setdefault(ids[row], len(known)) for row in expected_rows]
