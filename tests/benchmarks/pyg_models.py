"""The benchmarks' models in PyG.

"example" is PyG as its examples are written: dense features and an edge index. "tuned" gives each layer the fastest
form that it accepts: cached CSR adjacency, sparse features, fused Adam. "compiled" and "graphed" are torch.compile, in
its default and reduce-overhead (CUDA graphs) modes, on an edge index with cached normalisation.
"""

import warnings
from functools import partial

import numpy as np
import torch
from scipy import sparse
from sklearn.metrics import roc_auc_score
from torch.nn import functional
from torch_geometric import nn
from torch_geometric.utils import add_self_loops

from core.features.encoders import FeatureEncoder
from core.tasks.splitters import split_stratified
from tests.benchmarks.datasets import build_adjacency

warnings.simplefilter("ignore")
COMPILE_MODES = {"compiled": "default", "graphed": "reduce-overhead"}


def _to_torch_csr(matrix, device):
    csr_arrays = map(torch.from_numpy, (matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data))
    return torch.sparse_csr_tensor(*csr_arrays, matrix.shape).to(device)


class Network(torch.nn.Module):
    def __init__(self, model, feature_count, class_count, style):
        super().__init__()
        self.model, is_cached = model, style != "example"
        layer, width = {
            "kipf": (partial(nn.GCNConv, cached=is_cached), 16),
            "gcn": (partial(nn.GCNConv, cached=is_cached), 128),
            "sage": (nn.SAGEConv, 32),
            "gat": (partial(nn.GATConv, dropout=0.5, add_self_loops=style not in COMPILE_MODES), 64),
            "autoencoder": (partial(nn.GCNConv, cached=is_cached), 32),
            "appnp": (torch.nn.Linear, 64),
            "chebyshev": (partial(nn.ChebConv, K=3), 16),
        }[model]
        self.first = layer(feature_count, 8, heads=8) if model == "gat" else layer(feature_count, width)
        self.second = layer(width, class_count)
        self.spread = nn.APPNP(10, 0.1, cached=True)

    def forward(self, x, graph):
        if self.model == "kipf" and x.layout == torch.sparse_csr:
            values = functional.dropout(x.values(), 0.5, self.training)
            x = torch.sparse_csr_tensor(x.crow_indices(), x.col_indices(), values, x.shape)
        elif self.model == "kipf":
            x = functional.dropout(x, 0.5, self.training)
        edges = () if self.model == "appnp" else (graph,)
        h = (functional.elu if self.model == "gat" else functional.relu)(self.first(x, *edges))
        out = self.second(functional.dropout(h, 0.5, self.training), *edges)
        return self.spread(out, graph) if self.model == "appnp" else out


def _build_network(data, training_rows, adjacency, model, output_count, style, device):
    """Return a function that runs the network on the whole graph, and a function that takes a step on a loss."""
    x = FeatureEncoder.fit(data, training_rows).transform(data)
    if sparse.issparse(x) and style == "tuned" and model not in ("sage", "chebyshev"):  # these propagate x itself
        x = _to_torch_csr(x, device)
    else:
        x = torch.from_numpy(x.toarray() if sparse.issparse(x) else x).to(device)
    if style == "tuned" and model not in ("gat", "chebyshev"):  # these always convert the graph to an edge index
        graph = _to_torch_csr(adjacency, device)
    else:
        graph = torch.from_numpy(np.stack(adjacency.nonzero())).long().to(device)
    network = Network(model, x.shape[1], output_count, style).to(device)
    optimizer = torch.optim.Adam(network.parameters(), lr=0.01, weight_decay=5e-4, fused=style != "example" or None)
    if style in COMPILE_MODES:
        graph = add_self_loops(graph, num_nodes=len(x))[0] if model == "gat" else graph  # avoids a graph break
        network(x, graph)  # fills the layers' caches
        for tensor in (x, graph):
            torch._dynamo.mark_static_address(tensor)
        network = torch.compile(network, mode=COMPILE_MODES[style])

    def run_network(is_training):
        with torch.set_grad_enabled(is_training):
            return network.train(is_training)(x, graph)

    def take_step(loss):
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return run_network, take_step


def make_pyg_epoch(data, model, style, device):
    """Return a function that trains a node classifier for one epoch, and counts the correct rows of each split."""
    y_true = data.target.values
    split_assignment = split_stratified(y_true, (0.6, 0.2, 0.2), 0) if data.splits is None else data.splits[0]
    rows = [np.flatnonzero(split_assignment == split) for split in range(3)]
    run_network, take_step = _build_network(data, rows[0], data.adjacency, model, y_true.max() + 1, style, device)
    rows = [torch.from_numpy(part).to(device) for part in rows]
    labels = [torch.from_numpy(y_true).to(device)[part] for part in rows]

    def run_epoch():
        take_step(functional.cross_entropy(run_network(True)[rows[0]], labels[0]))
        predicted = run_network(False).argmax(1)
        return torch.stack([(predicted[part] == y).sum() for part, y in zip(rows, labels, strict=True)]).tolist()

    return run_epoch


def make_pyg_link_epoch(data, style, device):
    """Return a function that trains a graph autoencoder for one epoch, and computes two AUCs, as PyG's example does."""
    edges = np.random.default_rng(0).permutation(np.column_stack(sparse.triu(data.adjacency).nonzero()))
    parts = np.split(edges, [int(0.85 * len(edges)), int(0.9 * len(edges))])
    adjacency = build_adjacency(len(data), parts[0])
    run_network, take_step = _build_network(data, np.arange(len(data)), adjacency, "autoencoder", 16, style, device)
    training_edges, *held_out = (torch.from_numpy(part.T).long().to(device) for part in parts)
    held_out = [torch.cat([part, torch.randint_like(part, len(data))], 1) for part in held_out]
    decoder = nn.InnerProductDecoder()
    targets = torch.tensor([1.0, 0.0], device=device).repeat_interleave(training_edges.shape[1])

    def run_epoch():
        pairs = torch.cat([training_edges, torch.randint_like(training_edges, len(data))], 1)
        take_step(functional.binary_cross_entropy_with_logits(decoder(run_network(True), pairs, False), targets))
        embeddings = run_network(False)
        scores = [decoder(embeddings, pairs).cpu().numpy() for pairs in held_out]
        return [roc_auc_score(np.repeat([1, 0], len(values) // 2), values) for values in scores]

    return run_epoch
