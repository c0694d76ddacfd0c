"""A sample's draws and its chronological split follow from what it is, and not from where its row stands."""

import random

import pytest

from support import random_graph


@pytest.mark.parametrize("sample_id", [None, {"row_number_from": 5}, "name"])
def test_reversing_or_cutting_the_table_changes_no_sample(project, sample_id):
    random_graph(project, samples={"id": sample_id, "split": None})

    def samples(numbers):
        project.write(samples=[{"node": f"n{i}", "name": f"s{i}", "label": 0} for i in numbers])
        return {row["node"]: row["graph_feature"] for row in project.build()}

    whole = samples(range(25))
    assert samples(range(25)[::-1]) == whole
    assert samples([17]) == {"n17": whole["n17"]}


def test_identical_rows_are_told_apart_by_their_count(project):
    random_graph(project, samples={"split": None, "columns": None})
    (alone,) = project.write(samples="node\nn1\n").build()
    first, _, second, third = (row["graph_feature"] for row in project.write(samples="node\nn1\nn2\nn1\nn1\n").build())
    assert first == alone["graph_feature"]
    assert first != second != third != first


def test_one_root_draws_again_at_another_time(project):
    random_graph(project, e={"static": True}, samples={"split": None, "columns": None, "time": "t"})
    (early,), (late,) = (project.write(samples=f"node,t\nn1,{time}\n").build() for time in (1, 2))
    assert early["graph_feature"] != late["graph_feature"]


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (range(20), "a" * 14 + "b" * 3 + "c" * 3),
        ([1] * 13 + [2] * 4 + [3] * 3, "a" * 13 + "b" * 4 + "c" * 3),
        ([1] * 11 + [2] * 5 + [3, 4, 5, 6], "a" * 16 + "b" + "c" * 3),
        ([7] * 5, "a" * 5),
    ],
)
def test_a_chronological_split_keeps_equal_times_together(project, times, expected):
    rows = [{"node": "a", "t": time} for time in times]
    random.Random(0).shuffle(rows)
    split = {"chronological": {"a": 0.7, "b": 0.15, "c": 0.15}, "train": "a"}
    built = project.write(samples=rows).schema(e={"static": True}, samples={"time": "t", "split": split}).build()
    assert "".join(row["_split"] for row in sorted(built, key=lambda row: int(row["t"]))) == expected


@pytest.mark.parametrize(
    ("samples", "words"),
    [
        ({"split": {"chronological": {"train": 0.5, "test": 0.5}}}, "split.chronological: needs `samples.time`"),
        ({"time": "t", "split": {"chronological": {"train": 70, "test": 30}}}, "less than or equal to 1"),
        ({"time": "t", "split": {"chronological": {"train": 0.5, "test": 0.2}}}, "add up to 0.7, not 1"),
    ],
)
def test_a_wrong_chronological_split(project, samples, words):
    assert words in project.schema(samples=samples).error()
