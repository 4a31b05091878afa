"""Fidelity and speed of explanations, against PyG's GNNExplainer."""

import os
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.nn import GCNConv
from torch_geometric.utils import k_hop_subgraph

import core
from tests.benchmarks.harness import format_duration, time_call
from tests.support import planted

NODE_COUNT = 100


def get_facebook_source(**source):
    directory = Path(os.environ["GRAPHLEARN_DATA"], "facebook")
    files = {"nodes": str(directory / "facebook_target.csv"), "features": str(directory / "facebook.json")}
    return {"dataset": str(directory / "facebook_edges.csv"), "label": "page_type"} | files | source


class PygGCN(torch.nn.Module):
    """The trained GCN rebuilt from PyG layers. It also evaluates both explainers' reasons on the full graph."""

    def __init__(self, result):
        super().__init__()
        layers = result.model.hidden[0].layer, result.model.output
        self.first, self.second = (GCNConv(*layer.weight.shape) for layer in layers)
        for pyg_layer, trained_layer in zip((self.first, self.second), layers, strict=True):
            pyg_layer.lin.weight.data = trained_layer.weight.data.T.clone()
            pyg_layer.bias.data = trained_layer.bias.data.clone()
        self.inverse_temperature = result.fitted_model.objective.slope

    def forward(self, x, edge_index):
        return self.inverse_temperature * self.second(self.first(x, edge_index).relu(), edge_index)


def _compute_probability_drop(pyg_model, x, edges, node, cells, pairs):
    """Return the drop in the predicted class's probability without the (node, feature) `cells` and edge `pairs`."""
    ablated_x, edge_mask = x.clone(), torch.ones(edges.shape[1], dtype=torch.bool)
    for cell in cells:
        ablated_x[cell] = 0
    for pair in pairs:
        edge_mask &= ~torch.isin(edges, torch.tensor(pair)).all(0)
    with torch.no_grad():
        before, after = (
            pyg_model(torch.nn.functional.normalize(features), edge_index)[node].softmax(0)
            for features, edge_index in ((x, edges), (ablated_x, edges[:, edge_mask]))
        )
    return float((before - after)[before.argmax()])


def _get_gnn_explainer_reasons(explainer, x, edges, node):
    """Explain `node` on the 3-hop subgraph that determines its prediction: much faster than the full graph."""
    nodes, subgraph_edges, center_index, _ = k_hop_subgraph(node, 3, edges, relabel_nodes=True)
    explanation = explainer(torch.nn.functional.normalize(x[nodes]), subgraph_edges, index=int(center_index))
    weights = {}
    for pair, weight in zip(nodes[subgraph_edges].T.tolist(), explanation.edge_mask.tolist(), strict=True):
        weights[frozenset(pair)] = max(weight, weights.get(frozenset(pair), 0))
    pairs = sorted(((weight, "pair", list(pair)) for pair, weight in weights.items()), reverse=True)
    feature_weights = explanation.node_mask * (x[nodes] > 0)
    weighted_cells = zip(
        feature_weights[feature_weights > 0].tolist(), (feature_weights > 0).nonzero().tolist(), strict=True
    )
    cells = sorted(
        ((weight, "cell", (int(nodes[row]), column)) for weight, (row, column) in weighted_cells), reverse=True
    )
    incident_reasons = [reason for reason in pairs if node in reason[2]] + [
        reason for reason in cells if reason[2][0] == node
    ]
    reasons_by_scope = {
        "edges and features": pairs + cells,
        "edges": pairs,
        "features": cells,
        "the node's own": incident_reasons,
    }
    return {name: sorted(reasons, reverse=True)[:3] for name, reasons in reasons_by_scope.items()}


def compare_with_gnn_explainer():
    result = core.train("cora", model="gcn")
    data, pyg_model = result.data, PygGCN(result).eval()
    x, edges = torch.tensor(data.features.toarray()), torch.tensor(np.stack(data.adjacency.nonzero()), dtype=torch.long)
    with torch.no_grad():
        probabilities = pyg_model(torch.nn.functional.normalize(x), edges).softmax(1)
    np.testing.assert_allclose(probabilities, result.predictions[list(data.classes)], atol=1e-4)
    config = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
    explainer = Explainer(pyg_model, GNNExplainer(), "model", config, "attributes", "object")
    probability_drops, seconds = {}, {"ours": 0.0, "theirs": 0.0}
    torch.manual_seed(0)
    torch.set_num_threads(1)
    for node in (
        np.random.default_rng(0).choice(np.flatnonzero(data.splits[0] == 2), NODE_COUNT, replace=False).tolist()
    ):
        start_time = time.perf_counter()
        table = result.explain(node)
        seconds["ours"] += (middle_time := time.perf_counter()) - start_time
        reasons_by_method = {
            f"GNNExplainer, {name}": top_reasons
            for name, top_reasons in _get_gnn_explainer_reasons(explainer, x, edges, node).items()
        }
        seconds["theirs"] += time.perf_counter() - middle_time
        for name, rows in (
            ("ours, the first three", table),
            ("ours, the first three in favour", table.query("effect > 0")),
        ):
            reasons_by_method[name] = [
                (0, "pair", [node, int(reason)]) if kind == "neighbour" else (0, "cell", (node, int(reason[1:])))
                for kind, reason in zip(rows["kind"][:3], rows["name"][:3], strict=True)
            ]
        for name, top_reasons in reasons_by_method.items():
            cells, pairs = (
                [element for _, kind, element in top_reasons if kind == requested_kind]
                for requested_kind in ("cell", "pair")
            )
            probability_drops.setdefault(name, []).append(
                _compute_probability_drop(pyg_model, x, edges, node, cells, pairs)
            )
    for name, values in probability_drops.items():
        print(f"Cora, {NODE_COUNT} test nodes: the probability falls by {np.mean(values):.3f} without {name}")
    graphlearn_duration, gnn_explainer_duration = (format_duration(total / NODE_COUNT) for total in seconds.values())
    print(
        f"A node takes {graphlearn_duration}, and GNNExplainer {gnn_explainer_duration}: "
        f"{seconds['theirs'] / seconds['ours']:.0f}x (target 10x)"
    )


def measure_planted_causes():
    for make_graph in (planted.make_feature_cause_graph, planted.make_neighbor_cause_graph):
        for model in ("sage", "trees"):
            graphs = [make_graph(seed=seed) for seed in range(1, 6)]
            recovery_rates = [
                planted.compute_recovery_rate(core.train(data, model=model), causes, NODE_COUNT)
                for data, causes in graphs
            ]
            print(
                f"{make_graph.__name__}, {model}: first for {np.mean(recovery_rates):.1%}, least "
                f"{min(recovery_rates):.0%} (target 90%)"
            )


def time_facebook_explanations():
    source = get_facebook_source()
    data = core.load(source.pop("dataset"), **source)
    deep_settings = {"hidden": [32] * 8, "skip": True, "norm": "batch"}
    settings_by_model = {"gcn": {}, "trees": {"model": "trees"}, "appnp": {"model": "appnp"}, "deep gcn": deep_settings}
    settings_by_model |= {
        "mlp": {"model": "mlp", "input": "everything"},
        "label-propagation": {"model": "label-propagation"},
    }
    models = {
        name: core.train(data, epochs=50, **settings).fitted_model for name, settings in settings_by_model.items()
    }
    members = tuple(replace(model.members[0], weight=1 / len(models)) for model in models.values())
    models["a blend of those"] = replace(models["gcn"], members=members, ensemble_objective=models["gcn"].objective)
    nodes, hub = np.random.default_rng(0).choice(len(data), 30), int(np.diff(data.adjacency.indptr).argmax())
    for name, model in models.items():
        first_seconds, *times, hub_seconds = (time_call(lambda: model.explain(node)) for node in (0, *nodes, hub))  # noqa: B023
        summary = f"median {format_duration(np.median(times))}, longest {format_duration(max(times))}"
        print(
            f"Facebook, {name}: the first {format_duration(first_seconds)}; then {summary}; its hub "
            f"{format_duration(hub_seconds)}"
        )


def run_benchmark(device):
    measure_planted_causes()
    compare_with_gnn_explainer()
    time_facebook_explanations()
