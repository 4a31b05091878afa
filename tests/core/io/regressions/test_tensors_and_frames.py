"""Regression tests: core.load accepts sparse torch tensors and pandas objects with a MultiIndex."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse

import core

NODE_COUNT = 30
INDEX_PAIRS = [(node, (node + offset) % NODE_COUNT) for node in range(NODE_COUNT) for offset in (1, 4)]
STATIONS = [f"st{index:02d}" for index in range(NODE_COUNT)]
STATION_PAIRS = [(STATIONS[source], STATIONS[target]) for source, target in INDEX_PAIRS]
LAYOUTS = [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc]
pytestmark = pytest.mark.filterwarnings("ignore:Sparse CS. tensor support is in beta")


def make_feature_tensor():
    return (torch.rand(NODE_COUNT, 12, generator=torch.Generator().manual_seed(0)) < 0.3).float()


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_sparse_tensor_is_an_adjacency_matrix(get_edge_pairs, layout):
    """A square sparse tensor gives an edge from the row to the column of each stored entry."""
    adjacency = torch.zeros(NODE_COUNT, NODE_COUNT)
    adjacency[tuple(torch.tensor(INDEX_PAIRS).T)] = 1
    expected = sorted((str(source), str(target)) for source, target in INDEX_PAIRS)
    assert get_edge_pairs(core.load(adjacency.to_sparse(layout=layout))) == expected


def test_sparse_tensor_is_a_feature_matrix():
    """A sparse tensor passed as `features` gives the same values as the dense tensor."""
    features = make_feature_tensor()
    data = core.load(np.array(INDEX_PAIRS), features=features.to_sparse())
    np.testing.assert_array_equal(sparse.csr_array(data.features).toarray(), features.numpy()[data.ids.astype(int)])


def test_pyg_data_with_sparse_x_is_read():
    """A PyG Data object whose x is a sparse tensor gives the same features as one whose x is dense."""
    pyg_data = pytest.importorskip("torch_geometric.data")
    features = make_feature_tensor()
    data = core.load(pyg_data.Data(x=features.to_sparse(), edge_index=torch.tensor(INDEX_PAIRS).T))
    np.testing.assert_array_equal(sparse.csr_array(data.features).toarray(), features.numpy())


def test_multiindex_edge_frame_gives_its_endpoints(get_edge_pairs):
    """The result of groupby(["source", "target"]).sum() is an edge list whose endpoints are the two index levels."""
    trips = pd.DataFrame(STATION_PAIRS * 2, columns=["source", "target"]).assign(weight=1.5)
    data = core.load(trips.groupby(["source", "target"]).sum())
    assert get_edge_pairs(data) == sorted(STATION_PAIRS)
    assert set(data.edges.weights) == {3.0}


def test_multiindex_node_table_joins_on_its_id_level(get_labels, get_column_roles):
    """A node table indexed by (zone, id) is joined on the level `id`, and the level `zone` is a category."""
    nodes = pd.DataFrame({"zone": ["inner", "middle", "outer"] * 10, "id": STATIONS, "usage": ["busy", "quiet"] * 15})
    edges = pd.DataFrame(STATION_PAIRS, columns=["source", "target"])
    data = core.load(edges, nodes=nodes.set_index(["zone", "id"]), label="usage")
    assert get_labels(data) == dict(zip(nodes["id"], nodes["usage"], strict=True))
    assert get_column_roles(data)["zone"] == "category"
