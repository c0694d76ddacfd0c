"""Message passing with PGL's send and recv.

graphetl build --schema ppi.yaml
python examples/ppi_pgl.py out/ppi
"""

import sys

import paddle

import graphetl

paddle.seed(0)
head = paddle.nn.Linear(2 * 50, 121)
optimiser = paddle.optimizer.Adam(0.1, parameters=head.parameters())


def logits(graph) -> paddle.Tensor:
    x = graph.node_feat["x"]
    messages = graph.send(lambda source, target, edge: {"x": source["x"]}, src_feat={"x": x})
    means = graph.recv(lambda inbox: inbox.reduce_mean(inbox["x"]), messages)
    return head(paddle.concat([x, means], axis=1) - 0.3)[graph.root_index]


train = graphetl.Loader(graphetl.Dataset(sys.argv[1], "train"), batch_size=2, shuffle=True, to="pgl", layers=1)
for _ in range(10):
    for graph in train:
        paddle.nn.functional.binary_cross_entropy_with_logits(logits(graph), graph.y.astype("float32")).backward()
        optimiser.step()
        optimiser.clear_grad()

(graph,) = graphetl.Loader(graphetl.Dataset(sys.argv[1], "test"), to="pgl", layers=1)
predicted, true = logits(graph).numpy() > 0, graph.y.numpy() > 0
print(f"test micro-F1 {2 * (predicted & true).sum() / (predicted.sum() + true.sum()):.3f}")
