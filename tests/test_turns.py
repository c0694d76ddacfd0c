"""When the default loader works, and that the memory which it reuses is nobody's."""

import os
import threading
import time
from itertools import count

import numpy as np
import pyarrow as pa
import pytest

import graphetl
from graphetl.loading import turns
from support import random_graph


@pytest.fixture
def clocks(monkeypatch):
    """A machine of 4 cores on which time passes only when the test says so."""

    class Clocks:
        seconds = cpu_seconds = 0.0

        def step(self, seconds, cores_used):
            self.seconds += seconds
            self.cpu_seconds += seconds * cores_used

        def perf_counter(self):
            return self.seconds

        def process_time(self):
            return self.cpu_seconds

    monkeypatch.setattr(turns, "time", Clocks())
    monkeypatch.setattr(turns, "cores", lambda: 4)
    return turns.time


def on_own_thread():
    return threading.current_thread() is not threading.main_thread()


@pytest.mark.parametrize("turn_size", [1, 6])
def test_nothing_is_made_while_a_caller_uses_all_cores(clocks, turn_size):
    made = []

    def work(item):
        made.append(on_own_thread())
        return item

    found = []
    for item in turns.map_in_turns(work, range(31), 2, turn_size):
        made_before = len(made)
        time.sleep(0.002)
        clocks.step(0.1, cores_used=3.8)
        assert len(made) == made_before <= item + turn_size
        found.append(item)
    assert found == list(range(31))
    assert made == [False] + [turn_size > 1] * 30


@pytest.mark.parametrize(("seconds", "cores_used"), [(0.1, 1), (0, 4)])
def test_threads_work_ahead_of_a_caller_that_leaves_cores_idle(clocks, seconds, cores_used):
    started = [threading.Event() for _ in range(20)]
    for item in turns.map_in_turns(lambda item: started[item].set() or item, range(20), 2, 1):
        clocks.step(seconds, cores_used)
        assert item in (0, 19) or started[item + 1].wait(30)


def test_a_caller_that_becomes_busy_is_noticed(clocks):
    places = turns.map_in_turns(lambda _: on_own_thread(), count(), 2, 1)
    found = []
    for number in range(400):
        found.append(next(places))
        clocks.step(0.1, cores_used=4 if number else 1)
    assert (found[100], any(found[300:])) == (True, False)


def test_only_the_loaders_own_threads_are_bound_to_a_core(clocks):
    allowed = os.sched_getaffinity(0)
    masks = []
    for mask in turns.map_in_turns(lambda _: os.sched_getaffinity(0), range(5), 2, 4):
        clocks.step(0.1, cores_used=4)
        masks.append(mask)
    assert [len(mask) for mask in masks] == [len(allowed), 1, 1, 1, 1]
    assert os.sched_getaffinity(0) == allowed


@pytest.mark.large
@pytest.mark.parametrize("cores_used", [1, 4])
@pytest.mark.parametrize("options", [{}, {"layers": 2}, {"layers": 2, "aggregate": "sum"}])
def test_a_slice_that_is_kept_is_never_overwritten(project, clocks, options, cores_used):
    data = random_graph(project, dim=256).dataset(features="shared").subset(np.arange(12_000) % 300)
    features = np.loadtxt(line.split(",")[1] for line in (project.folder / "nodes.csv").read_text().splitlines()[1:])
    kept = []
    for number, batch in enumerate(graphetl.Loader(data, 256, shuffle=True, **options)):
        clocks.step(0.1, cores_used)
        nodes = batch.graph.nodes["n"]
        np.testing.assert_allclose(nodes.features["x"][-5:], features[nodes.n_id[-5:]], rtol=1e-6)
        if number % 11 == 0:
            kept.append((nodes.features["x"][5:, :2], nodes.n_id[5:].copy()))
    assert len(kept) == 5
    for values, n_id in kept:
        np.testing.assert_allclose(values, features[n_id, :2], rtol=1e-6)


@pytest.mark.large
def test_a_loader_does_not_keep_the_memory_of_a_whole_epoch(project):
    data = random_graph(project, dim=256).dataset(features="shared").subset(np.arange(40_000) % 300)
    loader = graphetl.Loader(data, 512)
    before = pa.total_allocated_bytes()
    batches = list(loader)
    held = pa.total_allocated_bytes() - before
    del batches
    assert pa.total_allocated_bytes() - before < held / 3
    del loader
    assert pa.total_allocated_bytes() - before < held / 100
