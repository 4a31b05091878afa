"""A sampled SAGE epoch in PyG. It does not import graphlearn, so it can run in an environment with pyg-lib.

Arguments: an .npz file of the graph, and the settings as JSON. Prints the seconds for each implementation.
"""

import json
import os
import sys
import time
from itertools import pairwise

import numpy as np
import torch
from torch.nn import functional
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader
from torch_geometric.nn import SAGEConv
from torch_geometric.utils import to_torch_csr_tensor, trim_to_layer

archive, settings = np.load(sys.argv[1]), json.loads(sys.argv[2])
arrays, device = {name: torch.from_numpy(archive[name]) for name in archive}, settings["device"]
rows = arrays.pop("rows")
# On a GPU, the features stay there, as in PyG's examples, and worker processes sample while it computes.
x, y = arrays["x"].to(device), arrays["y"].to(device)
worker_count = 0 if device == "cpu" else min(12, os.cpu_count() - 1)
loader = NeighborLoader(
    Data(edge_index=arrays["edge_index"], num_nodes=len(x)),
    settings["neighbours"],
    input_nodes=rows,
    batch_size=512,
    shuffle=True,
    num_workers=worker_count,
    persistent_workers=worker_count > 0,
    filter_per_worker=True,
    multiprocessing_context="fork" if worker_count else None,
)
widths = [arrays["x"].shape[1], *settings["hidden"], int(arrays["y"].max()) + 1]
layers = torch.nn.ModuleList(SAGEConv(*shape) for shape in pairwise(widths)).to(device)
optimizer = torch.optim.Adam(layers.parameters(), lr=0.01, weight_decay=5e-4, fused=True)


def apply_trimmed_layer(layer, depth, batch, h, edges):
    """Apply `layer` after `trim_to_layer`, which drops the nodes and edges that later layers do not need."""
    h, edges, _ = trim_to_layer(depth, batch.num_sampled_nodes, batch.num_sampled_edges, h, edges)
    return layer(h, edges), edges


def apply_bipartite_layer(layer, depth, batch, h, edges):
    """Apply `layer` through a CSR matrix, computing only the rows that the next layer reads."""
    hop_count = len(layers) - depth
    output_row_count, edge_count = sum(batch.num_sampled_nodes[:hop_count]), sum(batch.num_sampled_edges[:hop_count])
    matrix = to_torch_csr_tensor(edges[:, :edge_count].flip(0), size=(output_row_count, len(h)))
    return layer((h, h[:output_row_count]), matrix), edges


def time_epoch(apply_layer):
    start_time = time.perf_counter()
    for batch in loader:
        nodes = batch.n_id.to(device)
        h, edges = x.index_select(0, nodes), batch.edge_index.to(device)
        for depth, layer in enumerate(layers):
            h, edges = apply_layer(layer, depth, batch, h, edges)
            h = functional.dropout(h.relu(), 0.5) if layer is not layers[-1] else h
        optimizer.zero_grad()
        loss = functional.cross_entropy(h[: batch.batch_size], y[nodes[: batch.batch_size]])
        loss.backward()
        optimizer.step()
    loss.item()
    return time.perf_counter() - start_time


print(
    json.dumps(
        {
            apply_layer.__name__: min(time_epoch(apply_layer), time_epoch(apply_layer))
            for apply_layer in (apply_bipartite_layer, apply_trimmed_layer)
        }
    )
)
