"""A loader's position belongs to each pass."""

import itertools
import json
import socket
import subprocess
import sys

import pytest

from graphetl import Collate, Loader
from support import numbered_graph


@pytest.fixture
def data(project):
    return numbered_graph(project, nodes=20).dataset()


def labels(batches):
    return [batch.columns["label"].tolist() for batch in batches]


def shuffled(data, batch_size=4, **options):
    return Loader(data, batch_size, shuffle=True, **options)


def epochs(data, batch_size=4):
    loader = shuffled(data, batch_size)
    return [labels(loader) for _ in range(3)]


def resumed(loader):
    other = shuffled(loader.data, loader.batch_size)
    other.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    return other


@pytest.mark.parametrize("batch_size", [4, 20])
def test_a_look_at_one_batch_changes_nothing(data, batch_size):
    loader = shuffled(data, batch_size)
    for wanted in epochs(data, batch_size):
        before = loader.state_dict()
        assert labels([next(iter(loader))]) == wanted[:1]
        assert loader.state_dict() == before
        kept_open = iter(loader)
        next(kept_open)
        assert labels(loader) == wanted


def test_a_look_in_mid_epoch_or_after_a_resume_changes_nothing(data):
    first, second, _ = epochs(data)
    loader = shuffled(data)
    running = iter(loader)
    seen = labels(itertools.islice(running, 2))
    look = iter(loader)
    next(look)
    assert loader.state_dict()["step"] == 2
    seen += labels(itertools.islice(running, 1))
    again = resumed(loader)
    next(iter(again))
    assert (seen + labels(again), labels(again)) == (first, second)
    assert (seen + labels(running), labels(loader)) == (first, second)


def test_a_longer_pass_ends_its_epoch_however_it_is_left(data):
    loader = shuffled(data)
    for wanted in epochs(data):
        assert labels(itertools.islice(loader, 2)) == wanted[:2]


def test_two_iterators_share_no_position(data):
    loader = shuffled(data)
    left, right = zip(*zip(loader, loader, strict=True), strict=True)
    assert labels(left) == labels(right) == epochs(data)[0]


def test_a_state_from_any_step_resumes_there(data):
    wanted = [batch for epoch in epochs(data) for batch in epoch]
    loader = shuffled(data)
    for done, _ in enumerate(itertools.chain(loader, loader), 1):
        again = resumed(loader)
        again.set_epoch(done // 5)
        assert labels(again) == labels(resumed(loader)) == wanted[done : done + 5 - done % 5]


def test_a_state_of_0_1_0_from_the_end_of_an_epoch_gives_the_next_shuffle(data):
    loader = shuffled(data)
    loader.load_state_dict(loader.state_dict() | {"epoch": 0, "step": 5})
    assert labels(loader) == epochs(data)[1]


@pytest.mark.parametrize("workers", [0, 2])
def test_stop_iteration_in_a_hook_is_an_error(data, workers):
    def hook(_):
        return next(iter(()))

    with pytest.raises(RuntimeError, match="`after` hook raised StopIteration"):
        list(Loader(data, 4, after=hook, workers=workers))
    with pytest.raises(RuntimeError, match="`before` hook raised StopIteration"):
        list(map(Collate(data.schema, before=hook), [data[:2]]))


RANK = """
import sys, torch, torch.distributed as dist, graphetl
folder, rank, port = sys.argv[1], int(sys.argv[2]), sys.argv[3]
dist.init_process_group("gloo", init_method=f"tcp://127.0.0.1:{port}", rank=rank, world_size=2)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 1))
seen = torch.zeros(41)

def new_loader():
    return graphetl.Loader(graphetl.Dataset(folder), 4, shuffle=True, rank=rank, world_size=2, to="torch")

def train(loader, steps=None):
    if rank == 0:
        next(iter(loader))
    for step, batch in enumerate(loader, 1):
        model(batch.graph.nodes["n"].features["x"]).mean().backward()
        seen[batch.columns["label"]] += 1
        if step == steps:
            return

loader = new_loader()
train(loader, steps=3)
state = [loader.state_dict()]
dist.broadcast_object_list(state)
loader = new_loader()
loader.load_state_dict(state[0])
train(loader)
dist.all_reduce(seen)
print(seen.int().tolist())
dist.destroy_process_group()
"""


@pytest.mark.extras
def test_two_real_ranks_with_a_look_and_a_resume_see_every_row_once(project, monkeypatch):
    pytest.importorskip("torch")
    numbered_graph(project, nodes=41).dataset()
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", socket.if_indextoname(1))
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = str(server.getsockname()[1])
    commands = [[sys.executable, "-c", RANK, project.out, rank, port] for rank in "01"]
    ranks = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for command in commands]
    try:
        assert [rank.communicate(timeout=200)[0].splitlines()[-1] for rank in ranks] == [str([1] * 41)] * 2
    finally:
        for rank in ranks:
            rank.kill()


@pytest.mark.extras
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("when", ["every_n_epochs", "every_n_train_steps"])
def test_lightning_resumes_from_any_checkpoint(project, when):
    lightning, torch = pytest.importorskip("lightning"), pytest.importorskip("torch")
    data = numbered_graph(project, nodes=12).dataset()

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(1))
            self.seen = []

        def training_step(self, batch):
            self.seen.append(batch.tolist())
            return self.weight.sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters())

    def train(checkpoint=None, **options):
        model = Model()
        trainer = lightning.Trainer(max_epochs=3, logger=False, enable_progress_bar=False, **options)
        trainer.fit(model, shuffled(data, after=lambda batch: batch.columns["label"]), ckpt_path=checkpoint)
        return model.seen

    saver = lightning.pytorch.callbacks.ModelCheckpoint(project.folder, "{step}", save_top_k=-1, **{when: 1})
    whole = train(callbacks=[saver])
    assert whole == [batch for epoch in epochs(data) for batch in epoch]
    for step in (3, 6) if when == "every_n_epochs" else (1, 2, 3, 4):
        assert train(project.folder / f"step={step}.ckpt", enable_checkpointing=False) == whole[step:]
