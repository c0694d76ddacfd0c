"""A recommender, from a live dataset to embeddings by id and Recall@20.

graphetl build --schema music.yaml
python examples/recommender.py out/music
"""

import sys

import torch

import graphetl

WIDTH = 64
EPOCHS = 12
path = sys.argv[1]

torch.manual_seed(0)
graph = graphetl.Graph(path)
tables = torch.nn.ModuleDict({name: torch.nn.Embedding(len(graph.ids(name)), WIDTH) for name in ("user", "artist")})
for table in tables.values():
    torch.nn.init.normal_(table.weight, std=0.1)
optimiser = torch.optim.Adam(tables.parameters(), lr=0.005)


def embed(batch, node_type: str) -> torch.Tensor:
    """The mean of each root's neighbours' vectors. An artist adds its own; a user's own would only learn by heart."""
    (edge_type,) = [edge_type for edge_type in batch.edge_types if edge_type[2] == node_type]
    source_type = edge_type[0]
    adj = batch.adjs[0][edge_type]
    neighbours = batch[source_type].n_id[adj.col_indices()]
    means = torch.nn.functional.embedding_bag(neighbours, tables[source_type].weight, adj.crow_indices()[:-1])
    if node_type == "user":
        return means
    return means + tables["artist"](batch["artist"].n_id[: len(means)])


train = graphetl.Loader(graphetl.Dataset(path, "train"), batch_size=2048, shuffle=True, to="pyg", layers=1)
for _ in range(EPOCHS):
    for users, artists in train:
        scores = (embed(users, "user") * embed(artists, "artist")).sum(dim=1)
        optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(scores, users.y.float()).backward()
        optimiser.step()


@torch.no_grad()
def embed_all(node_type: str) -> torch.Tensor:
    """A row for each of `graph.ids(node_type)`. No held-out link is visible."""
    return embed(graph.sample(graph.ids(node_type), type=node_type, to="pyg", layers=1), node_type)


embeddings = {node_type: embed_all(node_type) for node_type in tables}
by_id = dict(zip(graph.ids("artist"), embeddings["artist"], strict=True))
print(f"{len(by_id):,} artists have an embedding, such as {next(iter(by_id))}")

scores = embeddings["user"] @ embeddings["artist"].T
scores[tuple(graph.edges("listens"))] = -torch.inf  # what a user has listened to in training is no recommendation
is_held_out = torch.zeros(scores.shape, dtype=torch.bool)
is_held_out[tuple(graph.roots("test"))] = True
hits = is_held_out.gather(1, scores.topk(20).indices).sum(dim=1)
recalls = hits / is_held_out.sum(dim=1)
print(f"Recall@20 {recalls.nanmean():.3f}")
