"""`Dataset.set_epoch` across processes."""

import copy
import multiprocessing
import os
import pickle
import signal

import pytest

from graphetl import Collate, Dataset, Loader
from support import random_graph, run_python

pytestmark = pytest.mark.large
START_METHODS = ["fork", "forkserver", "spawn"]
TIMEOUT_SECONDS = 120


@pytest.fixture
def data(project):
    return random_graph(project, nodes=40, edges=600).dataset("train", samples="live")


def list_node_ids(batches):
    return [batch.graph.nodes["n"].ids.tolist() for batch in batches]


@pytest.mark.extras
@pytest.mark.parametrize("start_method", START_METHODS)
def test_persistent_workers_follow_set_epoch(data, start_method):
    torch = pytest.importorskip("torch")
    subset = data[4:]
    workers = {"num_workers": 1, "persistent_workers": True, "multiprocessing_context": start_method}
    loader = torch.utils.data.DataLoader(
        subset, 16, collate_fn=Collate(data.schema), timeout=TIMEOUT_SECONDS, **workers
    )
    reference = Loader(subset, 16)
    expected = [list_node_ids(reference) for _ in range(3)]
    assert expected[0] != expected[1] != expected[2]
    assert list_node_ids(loader) == expected[0]
    for epoch in (2, 1, 0):
        data.set_epoch(epoch)
        assert list_node_ids(loader) == expected[epoch]


def serve_epochs(connection, datasets):
    """Reply to each request with the datasets' epochs. A request other than None first sets the first one's."""
    while True:
        if (epoch := connection.recv()) is not None:
            datasets[0].set_epoch(epoch)
        connection.send([dataset.epoch for dataset in datasets])


def request_epochs(connection, new_epoch=None):
    connection.send(new_epoch)
    assert connection.poll(TIMEOUT_SECONDS)
    return connection.recv()


@pytest.mark.parametrize("start_method", START_METHODS)
def test_child_follows_parent_until_it_sets_an_epoch(data, project, start_method):
    datasets = [data, *(Dataset(project.out) for _ in range(2))]
    context = multiprocessing.get_context(start_method)
    connection, child_connection = context.Pipe()
    child = context.Process(target=serve_epochs, args=(child_connection, datasets))
    data.set_epoch(1)
    child.start()
    try:
        assert request_epochs(connection) == [1, 0, 0]
        data.set_epoch(2)
        datasets[2].set_epoch(3)
        assert request_epochs(connection) == [2, 0, 3]
        assert request_epochs(connection, new_epoch=0) == [0, 0, 3]
        assert data.epoch == 2
        data.set_epoch(4)
        datasets[1].set_epoch(5)
        assert request_epochs(connection) == [0, 5, 3]
    finally:
        child.kill()
        child.join()


def test_plain_pickle_and_copy_keep_their_epoch(data, tmp_path):
    data.set_epoch(3)
    content = pickle.dumps(data[2:])
    copies = [pickle.loads(content), copy.copy(data), copy.deepcopy(data)]
    data.set_epoch(4)
    assert [dataset.epoch for dataset in copies] == [3, 3, 3]
    (tmp_path / "data.pickle").write_bytes(content)
    program = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb')).epoch)"
    assert run_python("-c", program, tmp_path / "data.pickle").stdout == "3\n"


def test_datasets_share_one_file_descriptor(data, project):
    descriptor_count = len(os.listdir("/proc/self/fd"))
    datasets = [copy.copy(data) for _ in range(50)]
    assert len(os.listdir("/proc/self/fd")) < descriptor_count + len(datasets)


KILLED_PROGRAM = """
import multiprocessing, os, signal, sys, graphetl

def report_epoch(connection, data):
    connection.recv()
    connection.send(data.epoch)
    os.kill(os.getpid(), signal.SIGKILL)

if __name__ == "__main__":
    if sys.argv[2] == "no_memfd":
        vars(os).pop("memfd_create", None)
    data = graphetl.Dataset(sys.argv[1])
    connection, child_connection = multiprocessing.Pipe()
    multiprocessing.get_context("spawn").Process(target=report_epoch, args=(child_connection, data)).start()
    data.set_epoch(7)
    connection.send(None)
    print(connection.recv(), flush=True)
    opened = [os.path.realpath(f"/proc/self/fd/{name}") for name in os.listdir("/proc/self/fd")]
    mapped = [line.split(maxsplit=5)[-1].strip() for line in open("/proc/self/maps")]
    print([path for path in opened + mapped if path.startswith("/dev/shm") and os.path.exists(path)], flush=True)
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.parametrize("platform", ["memfd", "no_memfd"])
def test_killed_processes_leave_no_file(data, project, tmp_path_factory, platform):
    temporary_directory = tmp_path_factory.mktemp("temporary")
    script = project.file("killed.py", KILLED_PROGRAM)
    environment = os.environ | {"TMPDIR": str(temporary_directory)}
    result = run_python(script, project.out, platform, check=False, env=environment)
    assert (result.returncode, result.stdout) == (-signal.SIGKILL, "7\n[]\n"), result.stderr
    assert list(temporary_directory.iterdir()) == []
