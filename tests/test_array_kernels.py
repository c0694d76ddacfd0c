"""Segments, columns and hashes, each against a few lines of plain Python or NumPy."""

from itertools import accumulate, chain, pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphetl.arrays import hashing, memory, segments, values
from graphetl.arrays.memory import Scratch
from graphetl.arrays.values import Sparse, Texts

NUMBERS = st.integers(-3, 3) | st.integers(-(2**63), 2**63 - 1)
SEGMENTS = st.lists(st.lists(NUMBERS, max_size=12), max_size=6)
FORMS = ["flat", "one wide", "matrix", "texts", "wide texts", "sparse_kv", "sparse_k", "sparse words"]


def int64(numbers):
    return np.array(list(numbers), np.int64)


def flattened(lists):
    """The offsets and the items of some lists."""
    return int64(accumulate(map(len, lists), initial=0)), int64(chain(*lists))


def split(offsets, items):
    return [list(items[start:stop]) for start, stop in pairwise(offsets)]


def random_column(form, rows=40):
    random = np.random.default_rng(0)

    def words(count, width=1):
        texts = Texts.of("é" * length + str(length) * (length % 3) for length in random.integers(0, 12, count))
        return Texts(texts.offsets, texts.data, width)

    indptr = np.append(0, random.integers(0, 4, rows).cumsum())
    keys = random.integers(0, 5, indptr[-1])
    return {
        "flat": random.integers(0, 100, rows),
        "one wide": random.random((rows, 1)),
        "matrix": random.random((rows, 3), np.float32),
        "texts": words(rows),
        "wide texts": words(rows * 3, width=3),
        "sparse_kv": Sparse(indptr, keys, random.random(len(keys), np.float32), 5),
        "sparse_k": Sparse(indptr, keys, None, 5),
        "sparse words": Sparse(indptr, words(len(keys)), None, 5),
    }[form]


def rows_of(column):
    """A column as a Python list, with one entry for each row."""
    if isinstance(column, Texts):
        strings = [bytes(string).decode() for string in split(column.offsets, column.data)]
        return split(range(0, len(strings) + 1, column.width), strings)
    if isinstance(column, Sparse):
        keys = rows_of(column.keys)
        entries = keys if column.values is None else list(zip(keys, column.values.tolist(), strict=True))
        return [(column.dim, row) for row in split(column.indptr, entries)]
    return column.tolist()


@given(SEGMENTS)
def test_counts_offsets_and_owners_describe_the_same_segments(lists):
    counts = int64(map(len, lists))
    offsets, _ = flattened(lists)
    assert segments.offsets_of(counts).tolist() == offsets.tolist()
    assert segments.counts_of(offsets).tolist() == counts.tolist()
    assert segments.owners(counts).tolist() == [segment for segment, items in enumerate(lists) for _ in items]


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 9)), max_size=50), st.sampled_from(["u1", "f4", "i8"]))
def test_runs_are_expanded_and_gathered(runs, dtype):
    starts = int64(start for start, _ in runs)
    counts = int64(count for _, count in runs)
    expected = [list(range(start, start + count)) for start, count in runs]
    assert segments.expand(starts, counts).tolist() == list(chain(*expected))
    offsets, items = segments.gather_runs(np.arange(60, dtype=dtype), starts, counts)
    assert items.dtype == dtype
    assert split(offsets, items) == expected


def test_runs_of_finds_segments_in_any_order():
    starts, lengths = segments.runs_of(int64([0, 2, 2, 7]), int64([2, 0, 1, 2]))
    assert starts.tolist() == [2, 0, 2, 2]
    assert lengths.tolist() == [5, 2, 0, 5]


@given(st.lists(NUMBERS), st.lists(NUMBERS))
def test_among_is_membership(numbers, others):
    assert segments.among(int64(numbers), int64(sorted(others))).tolist() == [number in others for number in numbers]


@given(st.integers(0, 30), st.integers(1, 12))
def test_slices_cover_every_item_once(total, size):
    pieces = [range(total)[span] for span in segments.slices(total, size)]
    assert list(chain(*pieces)) == list(range(total))
    assert max(map(len, pieces)) <= size


@given(SEGMENTS, st.integers(1, 20))
def test_slabs_hold_whole_segments_within_the_size(lists, size):
    offsets, _ = flattened(lists)
    slabs = [lists[span] for span in segments.slabs(offsets, size)]
    assert slabs
    assert list(chain(*slabs)) == lists
    for slab in slabs:
        assert len(slab) <= size
        assert len(slab) == 1 or sum(map(len, slab)) <= size


@pytest.mark.parametrize("length", [0, 1, 2, 15, 16, 17, 32, 33, 48, 100, 1000])  # around the widths of the merges
@pytest.mark.parametrize("key_count", [1, 2])
def test_sort_within_is_a_stable_sort_of_each_segment(length, key_count):
    offsets = int64(accumulate([3, length, 0, length], initial=0))
    keys = np.random.default_rng(length).integers(-4, 4, (key_count, offsets[-1]))
    expected = [sorted(range(*bounds), key=lambda i: keys[:, i].tolist()) for bounds in pairwise(offsets)]
    assert split(offsets, segments.sort_within(offsets, *keys)) == expected


@given(st.lists(st.tuples(st.lists(NUMBERS, unique=True), st.lists(NUMBERS)), max_size=5))
def test_extend_distinct_appends_new_values_in_order(pairs):
    known = [old for old, _ in pairs]
    added = [new for _, new in pairs]
    expected = [list(dict.fromkeys(old + new)) for old, new in pairs]
    offsets, extended, ranks = segments.extend_distinct(*flattened(known), *flattened(added))
    assert np.diff(offsets).tolist() == [len(items) for items in expected]
    assert extended.tolist() == list(chain(*expected))
    assert ranks.tolist() == [items.index(value) for items, new in zip(expected, added, strict=True) for value in new]


def test_distinct_handles_a_segment_that_fills_its_table():
    numbers = np.random.default_rng(0).integers(0, 50_000, 40_000)
    offsets, found, ranks = segments.distinct(int64([0, len(numbers)]), numbers)
    assert found.tolist() == list(dict.fromkeys(numbers.tolist()))
    assert offsets.tolist() == [0, len(found)]
    np.testing.assert_array_equal(found[ranks], numbers)


@pytest.mark.parametrize("count", [1, 7, 4095, 4096, 4097, 1 << 21])  # around the widths of the buckets
@pytest.mark.parametrize(("rows", "workers"), [(0, 1), (5000, 1), (5000, 3)])
def test_group_by_is_a_stable_sort_by_key(monkeypatch, count, rows, workers):
    monkeypatch.setattr(segments, "SLAB", 100)  # so that each worker gets a share
    random = np.random.default_rng(count)
    keys = random.integers(0, count, rows, np.int32)
    keys[-1:] = count - 1
    columns = [np.arange(rows, dtype=np.int32), random.integers(-(2**62), 2**62, rows)]
    offsets, grouped = segments.group_by(keys, count, columns, Scratch(), workers)
    np.testing.assert_array_equal(offsets, np.append(0, np.bincount(keys, minlength=count).cumsum()))
    for column, found in zip(columns, grouped, strict=True):
        np.testing.assert_array_equal(found, column[np.argsort(keys, kind="stable")], strict=True)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("rows", [[], [39], [5, 0, 5, 39, 1], range(39, -1, -1)])
def test_take_copies_the_given_rows(form, rows):
    column = random_column(form)
    expected = rows_of(column)
    assert rows_of(values.take(column, int64(rows))) == [expected[row] for row in rows]


@pytest.mark.parametrize("width", [64, 65])  # only whole multiples of 16 bytes can be streamed
def test_take_copies_a_matrix_that_is_larger_than_the_cache(width):
    random = np.random.default_rng(0)
    matrix = random.random((100, width), np.float32)
    rows = random.integers(0, 100, 40_000)
    np.testing.assert_array_equal(values.take(matrix, rows), matrix[rows], strict=True)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("start", "stop"), [(0, 0), (0, 40), (7, 19), (40, 40)])
def test_cut_is_a_slice(form, start, stop):
    column = random_column(form)
    assert rows_of(values.cut(column, start, stop)) == rows_of(column)[start:stop]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("resident_bytes", [0, 200, 1 << 20], ids=["in a file", "moved to a file", "in memory"])
def test_collect_joins_pieces(monkeypatch, tmp_path, form, resident_bytes):
    monkeypatch.setattr(memory, "_RESIDENT_BYTES", resident_bytes)
    column = random_column(form)
    pieces = [values.cut(column, start, stop) for start, stop in pairwise([0, 0, 3, 3, 25, 40])]
    assert rows_of(values.collect(pieces, Scratch(str(tmp_path)))) == rows_of(column)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("rows", [None, np.array([9, 2, 2, 30, 4], np.int32)])
def test_pieces_of_gives_the_rows_a_few_at_a_time(form, rows):
    column = random_column(form)
    expected = rows_of(column) if rows is None else [rows_of(column)[row] for row in rows]
    pieces = [rows_of(piece) for piece in values.pieces_of(column, rows, row_bytes=10 << 20)]
    assert list(chain(*pieces)) == expected
    assert max(map(len, pieces)) == 3


@pytest.mark.parametrize("form", FORMS)
def test_byte_count_is_near_the_size_of_a_copy(form):
    column = random_column(form)
    rows = np.arange(0, 40, 2)
    actual = sum(array.nbytes for array in values.parts(values.take(column, rows)).values())
    assert values.byte_count(column, rows) == pytest.approx(actual, rel=0.2)


def test_to_dense_adds_repeated_keys():
    indptr = int64([0, 3, 3, 4])
    keys = int64([1, 0, 1, 1])
    assert Sparse(indptr, keys, np.array([1.0, 2.0, 4.0, 8.0]), 2).to_dense().tolist() == [[2, 5], [0, 0], [0, 8]]
    assert Sparse(indptr, keys, None, 2).to_dense().tolist() == [[1, 2], [0, 0], [0, 1]]


@given(st.lists(st.none() | st.text()), st.integers(0, 3), st.sampled_from([pa.string(), pa.large_string()]))
def test_texts_come_from_sliced_and_chunked_arrow_arrays(strings, skipped, arrow_type):
    array = pa.array(strings, arrow_type)[skipped:]
    expected = [string or "" for string in strings[skipped:]]
    assert Texts.from_arrow(array).to_numpy().tolist() == expected
    assert Texts.from_arrow(pa.chunked_array([array, array])).to_numpy().tolist() == expected * 2


@given(st.lists(st.binary(max_size=30)))
def test_a_hash_does_not_depend_on_the_neighbouring_strings(strings):
    assert hashing.hash_texts(Texts.of(strings)).tolist() == [hashing.hash_one(string) for string in strings]


def test_hashes_never_change():
    strings = ["", "a", "12345678", "123456789", "é" * 20]
    assert hashing.hash_texts(Texts.of(strings)).tolist() == [
        16294208416658607535,
        1387786489429541378,
        3015996426345890344,
        777830642945136956,
        15980185323067024321,
    ]
    columns = [np.array([[1.5, 2.0]]), Texts.of(["a"]), Sparse(int64([0, 2]), int64([3, 1]), np.array([0.5, 4.0]), 5)]
    assert hashing.row_hashes(columns, 1).tolist() == [4778689986837969056]
    assert hashing.fraction(hashing.mix(np.array([1], np.uint64))).tolist() == [0.3381666012719897]
