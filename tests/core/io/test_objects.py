import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse

from core.data.metadata import TEST, TRAIN, UNUSED
from core.datasets.loader import load
from core.errors import InputError

PATH_EDGES = {("0", "1"): 1, ("1", "2"): 1}
ADJACENCY = np.array([[0, 1, 0], [0, 0, 1], [0, 0, 0]])


@pytest.mark.parametrize(
    "graph",
    [
        ADJACENCY,
        sparse.csr_matrix(ADJACENCY),
        sparse.coo_array(ADJACENCY),
        pd.DataFrame(ADJACENCY),
        [(0, 1), (1, 2)],
        np.array([[0, 1, 1], [1, 2, 0]]),
        pd.DataFrame({"src": [0, 1], "dst": [1, 2]}, index=[5, 9]),
        nx.path_graph(3),
        nx.MultiDiGraph([(0, 1), (0, 1), (1, 2)]),
    ],
    ids=lambda graph: type(graph).__name__,
)
def test_graphs_with_arrays_of_features_and_labels(graph, get_edges, get_labels):
    features = np.arange(6.0).reshape(3, 2)
    data = load(graph, features=features, label=["x", None, "y"])
    assert (get_edges(data), get_labels(data), data.provenance.source) == (PATH_EDGES, {"0": "x", "2": "y"}, None)
    np.testing.assert_array_equal(data.features, features)


@pytest.mark.parametrize(
    "settings",
    [
        {"label": {"c": "x", "a": "y"}},
        {"label": pd.Series({"c": "x", "a": "y"})},
        {"nodes": pd.DataFrame({"team": ["x", "y"]}, index=["c", "a"]), "label": "team"},
        {"nodes": pd.DataFrame({"who": ["c", "a"]}, index=[7, 3]), "label": pd.Series(["x", "y"], index=[7, 3])},
    ],
)
def test_labels_by_id(settings, get_labels):
    assert get_labels(load([("a", "b"), ("b", "c")], **settings)) == {"c": "x", "a": "y"}


def test_rows_of_features():
    points = np.array([[0.5, 1], [2, 3], [4, 5], [6, 7]])
    data = load(points, label=np.array([-1, 1, 1, -1]))
    assert (data.adjacency, data.classes, data.features.dtype) == (None, ("-1", "1"), np.float32)
    points[0, 0] = np.nan
    assert load(points, label=[0, 1, -1, 0]).table["x0"].isna().tolist() == [True, False, False, False]


def test_a_dataframe_keeps_its_index_and_is_not_modified():
    frame = pd.DataFrame(
        {"on": [True, False, True], "n": pd.array([1, None, 3]), "y": pd.Categorical(list("aba"))}, [9, 4, 7]
    )
    before = frame.copy()
    data = load(frame)
    assert (list(data.ids), data.target.values.tolist()) == (["9", "4", "7"], [0, 1, 0])
    assert data.table.dtypes.astype(str).tolist() == ["category", "float64"]
    pd.testing.assert_frame_equal(frame, before)


def test_networkx_attributes():
    graph = nx.path_graph([(0, 0), (0, 1), (1, 1)])
    for index, node in enumerate(graph):
        graph.nodes[node].update(x=[index, index**2], pos=node, y=index % 2, train_mask=index < 2)
    data = load(graph)
    assert (data.ids[1], list(data.table), data.target.name) == ("(0, 1)", ["x[0]", "x[1]"], "y")
    assert data.positions.tolist() == [[0, 0], [0, 1], [1, 1]] and data.splits.tolist() == [[TRAIN, TRAIN, UNUSED]]


def test_pyg_data_with_masks(get_edges):
    import torch
    from torch_geometric.data import Data, HeteroData

    masks = torch.eye(4, 2, dtype=torch.bool)
    graph = Data(
        x=torch.eye(4, 200, requires_grad=True),
        edge_index=torch.tensor([[0, 0], [1, 2]]),
        edge_weight=torch.tensor([2.0, 3.0]),
        y=torch.tensor([[0], [1], [0], [-1]]),
        train_mask=masks,
        test_mask=masks.flip(1),
    )
    data = load(graph)
    assert get_edges(data) == {("0", "1"): 2, ("0", "2"): 3}
    assert sparse.issparse(data.features) and data.target.values.tolist() == [0, 1, 0, -1]
    assert data.splits.tolist() == [[TRAIN, TEST, UNUSED, UNUSED], [TEST, TRAIN, UNUSED, UNUSED]]
    graph.test_mask = masks
    with pytest.raises(InputError, match="overlaps"):
        load(graph)
    with pytest.raises(InputError, match="one type of node"):
        load(HeteroData())


def test_a_dataset_passes_through_or_is_reloaded():
    data = load("circles", size=20)
    assert load(data) is data
    assert load(data, noise=0.5).fingerprint == load("circles", size=20, noise=0.5).fingerprint
    with pytest.raises(InputError, match="first load"):
        load(load(ADJACENCY), label="team")


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (42, {}, "of type int"),
        (None, {}, "NoneType"),
        (np.zeros(3), {}, "Expected a matrix"),
        (pd.DataFrame(), {}, "no rows"),
        (nx.Graph(), {}, "no nodes"),
        (nx.Graph([(1, "1")]), {}, "two nodes have the id '1'"),
        (nx.Graph([(1, 2, {"weight": np.inf})]), {"weight": "weight"}, "from '1' to '2' has the weight 'inf'"),
        (ADJACENCY, {"label": [0, 1]}, "2 rows of the labels with the 3 nodes"),
        (ADJACENCY, {"features": np.full((3, 2), np.nan)}, "NaN"),
        ([("a", "b"), ("b", "c")], {"features": np.ones((3, 2))}, "Give each row its node's id"),
        (np.broadcast_to(np.float32(1), (5_000_000, 5_000_000)), {}, "limit on this machine"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_objects(data, settings, message):
    with pytest.raises(InputError, match=message):
        load(data, **settings)


SPARSE_FORMATS = {
    "coo": {"layout": torch.sparse_coo},
    "csr": {"layout": torch.sparse_csr},
    "csc": {"layout": torch.sparse_csc},
    "bsr": {"layout": torch.sparse_bsr, "blocksize": (3, 3)},
    "bsc": {"layout": torch.sparse_bsc, "blocksize": (3, 3)},
    "hybrid": {"sparse_dim": 1},
}


@pytest.mark.filterwarnings("ignore:Sparse .* tensor support is in beta")
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.int64], ids=str)
@pytest.mark.parametrize("sparse_format", SPARSE_FORMATS)
def test_a_sparse_tensor_loads_like_the_dense_one(sparse_format, dtype):
    from torch_geometric.data import Data

    dense = torch.from_numpy(ADJACENCY).to(dtype)
    tensor = dense.to_sparse(**SPARSE_FORMATS[sparse_format])
    expected = load(ADJACENCY).adjacency.toarray()
    for data in (load(tensor, features=tensor), load(Data(x=tensor, adj_t=tensor))):
        np.testing.assert_array_equal(data.adjacency.toarray(), expected)
        np.testing.assert_array_equal(sparse.csr_array(data.features).toarray(), ADJACENCY)


def test_a_negative_networkx_weight_is_a_signed_edge():
    data = load(nx.Graph([(1, 2, {"weight": -2}), (2, 3, {"weight": 4})]), weight="weight")
    assert (data.edges.columns["weight"].tolist(), data.summary.edges) == ([-2, 4], 1)
