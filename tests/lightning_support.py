"""A Lightning module that records its batches. As a script, it runs one rank of a DDP job on the CPU."""

import json
import sys

import lightning
import torch

import graphetl

QUIET_TRAINER = {
    "accelerator": "cpu",
    "logger": False,
    "enable_checkpointing": False,
    "enable_progress_bar": False,
    "enable_model_summary": False,
}
BATCH_FORMATS = [{"to": to, "layers": layers} for to in ("numpy", "torch", "pyg") for layers in (None, 2)]


def unpack_batch(batch):
    """Return the labels and the node features of a batch in any format."""
    if hasattr(batch, "edge_index"):
        return batch.y, batch.x[:, :2]
    return batch.columns["label"], batch.graph.nodes["n"].features["x"]


class RecordingModule(lightning.LightningModule):
    """Records, by stage, the labels of each batch."""

    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(2, 1)
        self.labels = {}
        self.last_batch = None

    def run_step(self, batch):
        labels, x = unpack_batch(batch)
        self.labels.setdefault(self.trainer.state.stage.value, []).append(labels.tolist())
        self.last_batch = batch
        return self.linear(torch.as_tensor(x).to(self.dtype)).mean()

    def training_step(self, batch):
        return self.run_step(batch)

    def validation_step(self, batch):
        self.log("loss", self.run_step(batch), batch_size=len(unpack_batch(batch)[0]))

    test_step = validation_step

    def predict_step(self, batch):
        self.run_step(batch)
        return batch

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())


class ShardedData(lightning.LightningDataModule):
    def __init__(self, data, options):
        super().__init__()
        self.data = data
        self.options = options

    def train_dataloader(self):
        sharding = {"rank": self.trainer.global_rank, "world_size": self.trainer.world_size}
        return graphetl.Loader(self.data, 4, shuffle=True, **sharding, **self.options)

    val_dataloader = test_dataloader = predict_dataloader = train_dataloader


def capture_error(function):
    try:
        function()
    except ValueError as error:
        return str(error)
    return None


def run_rank(dataset_directory):
    """Print this rank's batches for each format, and the errors of loaders that are not sharded, as JSON."""
    data = graphetl.Dataset(dataset_directory)
    early_loader = graphetl.Loader(data, 4)

    def create_trainer():
        strategy = lightning.pytorch.strategies.DDPStrategy(process_group_backend="gloo")
        return lightning.Trainer(max_epochs=2, devices=2, strategy=strategy, **QUIET_TRAINER)

    errors = {"created before the group": capture_error(lambda: create_trainer().fit(RecordingModule(), early_loader))}
    errors["created after the group"] = capture_error(lambda: graphetl.Loader(data))
    errors["only world_size"] = capture_error(lambda: graphetl.Loader(data, world_size=2))
    all_rows = [label for batch in graphetl.Loader(data, world_size=1) for label in batch.columns["label"].tolist()]
    runs = []
    for options in BATCH_FORMATS:
        runs.append({})
        for method in ("fit", "validate", "test", "predict"):
            module = RecordingModule()
            getattr(create_trainer(), method)(module, datamodule=ShardedData(data, options))
            runs[-1][method] = module.labels
    torch.distributed.destroy_process_group()
    print(json.dumps({"errors": errors, "all_rows": all_rows, "runs": runs}))


if __name__ == "__main__":
    run_rank(sys.argv[1])
