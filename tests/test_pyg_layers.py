"""The table in docs/training.md of the PyG layers that take `adjs`, and the advice below it."""

import re
from unittest import mock

import pytest

import graphetl
from support import ROOT, random_graph

pytestmark = [pytest.mark.extras, pytest.mark.filterwarnings("ignore")]
torch = pytest.importorskip("torch")
pyg = pytest.importorskip("torch_geometric")

WIDTH = 16
SECTION = (ROOT / "docs/training.md").read_text().split("### Which layers take `adjs`")[1].split("\n##")[0]
(_, *MODES), _, *ROWS = (
    [cell.strip(" `") for cell in line.strip("|").split("|")] for line in SECTION.splitlines() if line.startswith("|")
)
TABLE = {layer: dict(zip(MODES, cells, strict=True)) for layer, *cells in ROWS}
(ADVICE,) = re.findall(r"```python\n(.*?)```", SECTION, re.DOTALL)


class GINEWithEdgeFeatures(torch.nn.Module):
    """`GINEConv` with constant edge features, so that it takes the same arguments as the other layers."""

    def __init__(self):
        super().__init__()
        self.conv = pyg.nn.GINEConv(torch.nn.Linear(WIDTH, WIDTH))

    def forward(self, x, graph):
        edge_count = graph.size(1) if graph.layout == torch.strided else len(graph.values())
        return self.conv(x, graph, torch.linspace(-1, 1, WIDTH).expand(edge_count, WIDTH))


def create_layer(description):
    """Create a layer from a row header such as `SAGEConv(aggr="max")`."""
    torch.manual_seed(0)
    name, _, options = description.removesuffix(")").partition("(")
    if name == "GINEConv":
        return GINEWithEdgeFeatures()
    arguments = [torch.nn.Linear(WIDTH, WIDTH)] if name == "GINConv" else [WIDTH, WIDTH]
    return getattr(pyg.nn, name)(*arguments, **eval(f"dict({options})"))


def apply_mode(layer, mode):
    """Return the layer as the column `mode` runs it, and the context to run it in."""
    if mode == "CUDA":  # PyG chooses its sparse product by this property. The product itself still runs on the CPU.
        return layer, mock.patch.object(torch.Tensor, "is_cuda", property(lambda tensor: tensor.is_sparse_csr))
    if mode == "torch.compile(fullgraph=True)":
        torch.compiler.reset()
        layer = torch.compile(layer, fullgraph=True, dynamic=True, backend="eager")  # tracing is what fails
    return layer, torch.autocast("cpu", torch.bfloat16, enabled=mode == "CPU autocast")


def compute_results(outputs, inputs):
    """Return the outputs, and the gradient of each of `inputs`."""
    loss = (outputs.flatten() * torch.arange(outputs.numel()).cos()).sum()
    return [outputs, *torch.autograd.grad(loss, inputs, allow_unused=True, materialize_grads=True)]


def is_close(actual, expected, mode):
    actual, expected = (torch.cat([part.float().flatten() for part in parts]) for parts in (actual, expected))
    tolerance = 0.02 if mode == "CPU autocast" else 1e-5
    return bool((actual - expected).norm() <= tolerance * expected.norm())


def classify_layer(description, mode, x, adj, edge_index):
    """Return the table's cell: how a layer on `adj` compares with the same layer on `edge_index`."""
    layer = create_layer(description)
    layer_in_mode, context = apply_mode(layer, mode)
    h = x.to(torch.bfloat16 if mode == "CPU autocast" else x.dtype).requires_grad_()

    def run_layer(function, graph):
        with context:
            outputs = function((h, h[: adj.size(0)]), graph)
        return compute_results(outputs, [h, *layer.parameters()])

    expected = run_layer(layer, edge_index)
    try:
        actual = run_layer(layer_in_mode, adj.to(h.dtype))
    except RuntimeError:  # also NotImplementedError, and Dynamo's Unsupported
        return "raises"
    return "same" if is_close(actual, expected, mode) else "differs"


@pytest.fixture
def data(project):
    """A multigraph so dense that the matrices of a small batch need padding."""
    return random_graph(project, nodes=4, edges=36, dim=WIDTH, sampling={"hops": ["all", "all"]}).dataset()[:1]


@pytest.mark.parametrize("description", TABLE)
def test_table_matches_the_layers(data, description):
    (batch,) = graphetl.Loader(data, to="pyg", layers=1)
    (adj,) = batch.adjs
    assert len(adj.values()) <= adj.size(0) * adj.size(1)
    actual = {mode: classify_layer(description, mode, batch.x * 4 - 2, adj, batch.edge_index) for mode in MODES}
    assert actual == TABLE[description]


@pytest.mark.parametrize("mode", [mode for mode in MODES if mode != "CUDA"])
@pytest.mark.parametrize("description", TABLE)
def test_advice_gives_the_result_of_the_plain_batch(data, description, mode):
    layer = create_layer(description)
    plain = graphetl.Collate(data.schema, "pyg")(data)
    layer_in_mode, context = apply_mode(layer, mode)
    namespace = {"graphetl": graphetl, "data": data, "convs": [layer_in_mode] * 2}
    with context:
        expected = layer(layer(plain.x, plain.edge_index).relu(), plain.edge_index).relu()[plain.root_index]
        exec(ADVICE, namespace)
    parameters = list(layer.parameters())
    assert expected.any()
    assert is_close(compute_results(namespace["outputs"], parameters), compute_results(expected, parameters), mode)


def test_maximum_gives_the_gradient_of_a_tie_to_one_neighbour(project):
    data = project.graph("b>a c>a").dataset()
    (batch,) = graphetl.Loader(data, to="pyg", layers=1)
    x = batch.x.requires_grad_()
    layer = pyg.nn.SimpleConv(aggr="max")
    gradients = [torch.autograd.grad(layer((x, x[:1]), graph), x)[0] for graph in (batch.adjs[0], batch.edge_index)]
    assert [sorted(gradient.flatten().tolist()) for gradient in gradients] == [[0, 0, 1], [0, 0.5, 0.5]]
