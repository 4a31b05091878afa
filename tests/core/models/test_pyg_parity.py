"""Each graph model gives PyG's outputs and gradients, on dense and on sparse features."""

import networkx as nx
import numpy as np
import pytest
import torch
from scipy import sparse
from torch_geometric import nn as pyg

from core.graph.operators import Graph
from core.graph.sparse import to_constant_features
from core.models.baselines import LabelPropagation
from core.models.chebyshev import ChebyshevConvolution
from core.models.directed import DirectedConvolution
from core.models.dropout import ActivationDropout, Dropout
from core.models.gat import GraphAttention
from core.models.gcn import GCN, GraphConvolution
from core.models.propagation import APPNP, GRAND, SGC
from core.models.sage import SageConvolution
from core.settings.training import Settings

NODE_COUNT, FEATURE_COUNT = 30, 9


class ParityCase:
    def __init__(self, device, dense):
        torch.manual_seed(0)
        network = nx.gnm_random_graph(NODE_COUNT - 1, 60, seed=0)
        network.add_node("isolated")
        self.device = torch.device(device)
        self.adjacency = sparse.csr_array(nx.to_scipy_sparse_array(network, dtype=np.float32))
        self.graph = Graph(self.adjacency, self.device)
        self.edges = self.graph.edge_index
        features = sparse.random_array((NODE_COUNT, FEATURE_COUNT), density=0.4, rng=0, dtype=np.float32, format="csr")
        self.x = to_constant_features(features.toarray() if dense else features, self.device)
        self.dense = torch.tensor(features.toarray(), device=device)

    def assert_matches_reference(self, model, modules, reference, parameter_pairs):
        """Assert that `model` and `reference()` give equal outputs and gradients.

        `parameter_pairs` holds (reference parameter, model parameter, conversion to the reference's shape).
        """
        for module in (model, *modules):
            module.to(self.device).eval()
        with torch.no_grad():
            for parameter in model.parameters():
                parameter.normal_(0, 0.5)
            for reference_parameter, model_parameter, view in parameter_pairs:
                reference_parameter.copy_(view(model_parameter))
        actual, expected = model(self.x, self.graph), reference()
        torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)
        direction = torch.randn_like(actual)
        ((actual + expected) * direction).sum().backward()
        for reference_parameter, model_parameter, view in parameter_pairs:
            torch.testing.assert_close(view(model_parameter.grad), reference_parameter.grad, atol=1e-4, rtol=1e-4)


@pytest.fixture(params=["dense", "sparse"])
def case(request, device):
    return ParityCase(device, request.param == "dense")


def match_linear_parameters(reference_weight, reference_bias, model):
    return [(reference_weight, model.weight, torch.t), (reference_bias, model.bias, torch.clone)]


@pytest.mark.parametrize("width", [4, 16])
def test_two_layer_gcn(case, width):
    model = GCN(FEATURE_COUNT, 7, Settings(hidden=[width]))
    first = pyg.GCNConv(FEATURE_COUNT, width)
    second = pyg.GCNConv(width, 7)
    parameter_pairs = match_linear_parameters(
        first.lin.weight, first.bias, model.hidden[0].layer
    ) + match_linear_parameters(second.lin.weight, second.bias, model.output)
    case.assert_matches_reference(
        model, [first, second], lambda: second(first(case.dense, case.edges).relu(), case.edges), parameter_pairs
    )


def test_gcn_with_edge_weights(case):
    weighted = sparse.triu(case.adjacency).tocsr()
    weighted.data = np.linspace(0.1, 3, weighted.nnz, dtype=np.float32)
    case.graph = Graph(weighted := (weighted + weighted.T).tocsr(), case.device)
    model, reference = GraphConvolution(FEATURE_COUNT, 3, Settings()), pyg.GCNConv(FEATURE_COUNT, 3)
    arguments = case.dense, case.graph.edge_index, torch.tensor(weighted.data, device=case.device)
    case.assert_matches_reference(
        model,
        [reference],
        lambda: reference(*arguments),
        match_linear_parameters(reference.lin.weight, reference.bias, model),
    )


@pytest.mark.parametrize("order", [0, 1, 2, 5])
def test_chebyshev(case, order):
    model = ChebyshevConvolution(FEATURE_COUNT, 3, Settings(order=order))
    reference = pyg.ChebConv(FEATURE_COUNT, 3, K=order + 1)
    parameter_pairs = [
        (lin.weight, model.weight, lambda w, k=k: w.split(3, 1)[k].T) for k, lin in enumerate(reference.lins)
    ]
    parameter_pairs.append((reference.bias, model.bias, torch.clone))
    case.assert_matches_reference(
        model, [reference], lambda: reference(case.dense, case.edges, lambda_max=2.0), parameter_pairs
    )


def test_sage(case):
    model, reference = SageConvolution(FEATURE_COUNT, 3, Settings()), pyg.SAGEConv(FEATURE_COUNT, 3)
    parameter_pairs = [
        *match_linear_parameters(reference.lin_r.weight, reference.lin_l.bias, model),
        (reference.lin_l.weight, model.neighbour_weight, torch.t),
    ]
    case.assert_matches_reference(model, [reference], lambda: reference(case.dense, case.edges), parameter_pairs)


@pytest.mark.parametrize("heads", [1, 4])
def test_gat(case, heads):
    model, reference = GraphAttention(FEATURE_COUNT, 3 * heads, Settings(), heads), pyg.GATConv(FEATURE_COUNT, 3, heads)
    parameter_pairs = match_linear_parameters(reference.lin.weight, reference.bias, model)
    parameter_pairs += [
        (reference.att_dst, model.to_self, lambda a: a[None]),
        (reference.att_src, model.to_neighbour, lambda a: a[None]),
    ]
    case.assert_matches_reference(model, [reference], lambda: reference(case.dense, case.edges), parameter_pairs)


def test_sgc(case):
    model, reference = SGC(FEATURE_COUNT, 3, Settings(hops=3)), pyg.SGConv(FEATURE_COUNT, 3, K=3)
    parameter_pairs = match_linear_parameters(reference.lin.weight, reference.lin.bias, model.output)
    case.assert_matches_reference(model, [reference], lambda: reference(case.dense, case.edges), parameter_pairs)


def test_appnp(case):
    model = APPNP(FEATURE_COUNT, 3, Settings(hidden=[], hops=6, teleport=0.2))
    layer, propagation = torch.nn.Linear(FEATURE_COUNT, 3), pyg.APPNP(6, 0.2)
    parameter_pairs = match_linear_parameters(layer.weight, layer.bias, model.output)
    case.assert_matches_reference(model, [layer], lambda: propagation(layer(case.dense), case.edges), parameter_pairs)


def test_grand_is_the_papers_mean_of_hops(case):
    model = GRAND(FEATURE_COUNT, 3, Settings(hidden=[], hops=3, node_dropout=0.5))
    layer = torch.nn.Linear(FEATURE_COUNT, 3)
    hops = [case.dense]
    for _ in range(3):
        hops.append(pyg.APPNP(1, 0.0)(hops[-1], case.edges))
    case.assert_matches_reference(
        model, [layer], lambda: layer(sum(hops) / 4), match_linear_parameters(layer.weight, layer.bias, model.output)
    )


def test_label_propagation(case):
    one_hot_labels = torch.zeros(NODE_COUNT, 3, device=case.device)
    one_hot_labels[torch.arange(6), torch.arange(6) % 3] = 1
    model = LabelPropagation(1, 3, Settings(teleport=0.2)).to(case.device)
    model.set_training_labels(
        NODE_COUNT, torch.arange(6, device=case.device), one_hot_labels[:6].argmax(1, keepdim=True)
    )
    for _ in range(5):
        model.update_state(case.graph)
    expected = pyg.LabelPropagation(5, alpha=0.8)(one_hot_labels, case.edges, post_step=lambda scores: scores)
    torch.testing.assert_close(model.spread, expected)


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_dropout_matches_its_rate_and_preserves_the_mean(device, rate):
    torch.manual_seed(0)
    ones = torch.ones(1001, 101, device=device)
    dropped = Dropout(rate)(ones)
    assert (dropped == 0).float().mean().item() == pytest.approx(rate, abs=0.005)
    assert dropped.mean().item() == pytest.approx(1, abs=0.03)
    rows = Dropout(rate, per_row=True)(ones)
    assert (rows == rows[:, :1]).all()
    assert Dropout(rate).eval()(ones) is ones


def test_fused_relu_dropout_equals_separate_layers(device):
    x, direction = torch.randn(50, 8, device=device, requires_grad=True), torch.randn(50, 8, device=device)
    results = []
    for layer in (ActivationDropout("relu", 0.3), torch.nn.Sequential(torch.nn.ReLU(), Dropout(0.3))):
        torch.manual_seed(0)
        out = layer(x + 0)
        results.append((out, torch.autograd.grad((out * direction).sum(), x)))
    torch.testing.assert_close(*results)


class SingleDirectionConvolution(pyg.MessagePassing):
    """Rossi's convolution, for `DirGNNConv` to apply in each direction."""

    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.in_channels, self.out_channels = in_channels, out_channels
        self.lin = torch.nn.Linear(in_channels, out_channels, bias=False)

    def reset_parameters(self):
        pass

    def forward(self, x, edge_index):
        out_degree, in_degree = (torch.bincount(endpoints, minlength=len(x))[endpoints] for endpoints in edge_index)
        return self.propagate(edge_index, x=self.lin(x), scale=(out_degree * in_degree) ** -0.5)

    def message(self, x_j, scale):
        return x_j * scale[:, None]


@pytest.mark.parametrize(("direction", "alpha"), [("in", 0.0), ("out", 1.0), ("both", 0.5)])
def test_directed_convolution(direction, alpha):
    directed_adjacency = sparse.random_array((30, 30), density=0.1, rng=0, format="csr", dtype=np.float32)
    directed_adjacency.data[:] = 1
    graph = Graph(
        sparse.csr_array(directed_adjacency + directed_adjacency.T),
        torch.device("cpu"),
        directed=lambda: directed_adjacency,
    )
    model = DirectedConvolution(5, 3, Settings(direction=direction, bias=False))
    reference = pyg.DirGNNConv(SingleDirectionConvolution(5, 3), alpha, root_weight=False)
    reference.conv_out.lin.weight.data = model.weight.data.T
    reference.conv_in.lin.weight.data = (model.incoming_weight if direction == "both" else model.weight).data.T
    x = torch.randn(30, 5, requires_grad=True)
    actual, expected = model(x, graph), reference(x, torch.from_numpy(np.stack(directed_adjacency.nonzero())).long())
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(*(torch.autograd.grad(output.square().sum(), x) for output in (actual, expected)))
