"""`Loader` under Lightning's `Trainer`."""

import json
import os
import socket
import subprocess
import sys

import pytest

from graphetl import Loader
from support import numbered_graph, random_graph

pytestmark = [pytest.mark.extras, pytest.mark.filterwarnings("ignore")]
torch = pytest.importorskip("torch")
lightning = pytest.importorskip("lightning")
pytest.importorskip("torch_geometric")

import lightning_support  # noqa: E402
from lightning_support import BATCH_FORMATS, QUIET_TRAINER, RecordingModule  # noqa: E402

ROW_COUNT = 13


@pytest.fixture
def data(project):
    return numbered_graph(project, nodes=ROW_COUNT).dataset()


def list_labels(data, epoch, **options):
    """Return the labels of one epoch's batches, without Lightning."""
    loader = Loader(data, 4, **options)
    loader.set_epoch(epoch)
    return [batch.columns["label"].tolist() for batch in loader]


@pytest.mark.parametrize("precision", ["32-true", "bf16-true"])
@pytest.mark.parametrize("options", BATCH_FORMATS, ids=str)
def test_every_entry_point_runs(data, options, precision):
    def run_trainer(method, loader_count):
        module = RecordingModule()
        trainer = lightning.Trainer(max_epochs=3, precision=precision, **QUIET_TRAINER)
        getattr(trainer, method)(module, *[Loader(data, 4, shuffle=True, **options) for _ in range(loader_count)])
        return module.labels

    first, second, third = (list_labels(data, epoch, shuffle=True) for epoch in range(3))
    all_epochs = first + second + third
    assert first != second != third
    assert run_trainer("fit", 1) == {"train": all_epochs}
    assert run_trainer("fit", 2) == {"sanity_check": first[:2], "train": all_epochs, "validate": all_epochs}
    for method in ("validate", "test", "predict"):
        assert run_trainer(method, 1) == {method: first}


def test_true_precision_casts_all_floats_of_a_torch_batch(data):
    module = RecordingModule()
    trainer = lightning.Trainer(precision="bf16-true", **QUIET_TRAINER)
    trainer.test(module, Loader(data, ROW_COUNT, to="torch", layers=2, aggregate="sum"), verbose=False)
    graph = module.last_batch.graph
    nodes = graph.nodes["n"]
    floats = [nodes.features["x"], nodes.features["k"].values, graph.x_neighbors["e"]]
    assert [tensor.dtype for tensor in floats] == [torch.bfloat16] * 3
    assert graph.adjs[0]["e"].sources.dtype == nodes.features["k"].keys.dtype == torch.int64
    assert nodes.ids[:ROW_COUNT].tolist() == [f"n{index}" for index in range(ROW_COUNT)]


@pytest.mark.parametrize("batch_size", [8, 64])
def test_live_samples_follow_the_trainers_epoch(project, batch_size):
    data = random_graph(project, nodes=30, edges=400, dim=2).dataset("train", samples="live")
    actual = []

    class Module(RecordingModule):
        def training_step(self, batch):
            actual.append(batch.graph.nodes["n"].n_id.tolist())
            return self.run_step(batch)

    loader = Loader(data, batch_size)  # also the validation loader, so the sanity check consumes its batches first
    lightning.Trainer(max_epochs=3, **QUIET_TRAINER).fit(Module(), loader, loader)
    reference = Loader(data, batch_size)
    assert actual == [batch.graph.nodes["n"].n_id.tolist() for _ in range(3) for batch in reference]
    assert actual[0] != actual[len(loader)]


def run_two_ranks(project):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = str(server.getsockname()[1])
    environment = os.environ | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "OMP_NUM_THREADS": "1"}
    environment["GLOO_SOCKET_IFNAME"] = socket.if_indextoname(1)
    command = [sys.executable, lightning_support.__file__, project.out]
    processes = [
        subprocess.Popen(command, env=environment | {"LOCAL_RANK": rank}, cwd=project.folder, stdout=subprocess.PIPE)
        for rank in "01"
    ]
    try:
        outputs = [process.communicate(timeout=300)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0, 0]
    return [json.loads(output.splitlines()[-1]) for output in outputs]


@pytest.mark.large
def test_ddp_shards_the_rows_and_rejects_unsharded_loaders(data, project):
    results = run_two_ranks(project)
    for rank, result in enumerate(results):
        assert len(result["errors"]) == 3
        for case, message in result["errors"].items():
            assert "pass rank=torch.distributed.get_rank() and world_size=" in (message or ""), case
            assert "pass world_size=1" in message
        assert result["all_rows"] == list(range(ROW_COUNT))
        first, second = (list_labels(data, epoch, shuffle=True, rank=rank, world_size=2) for epoch in range(2))
        expected = {method: {method: first} for method in ("validate", "test", "predict")}
        expected["fit"] = {"sanity_check": first[:2], "train": first + second, "validate": first + second}
        assert result["runs"] == [expected] * len(BATCH_FORMATS)
    rows = [row for result in results for batch in result["runs"][0]["predict"]["predict"] for row in batch]
    assert sorted(rows) == list(range(ROW_COUNT))


def test_process_group_of_one_rank_needs_no_sharding_arguments(data, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", socket.if_indextoname(1))
    torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
    try:
        assert list_labels(data, 0) == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11], [12]]
    finally:
        torch.distributed.destroy_process_group()
