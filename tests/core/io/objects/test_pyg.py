"""PyG graphs: sparse adjacency, supervision pairs, split indices and multi-label targets."""

import numpy as np
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.transforms import RandomLinkSplit, ToSparseTensor, ToUndirected

import core
from core.data.metadata import TEST, TRAIN, UNUSED, VALIDATION
from core.io.objects.pyg import convert_pyg
from core.io.schema_builder import SchemaBuilder

pytestmark = pytest.mark.filterwarnings("ignore:Sparse .*:UserWarning")
PAIRS = [(source, source + offset) for source in range(26) for offset in (1, 4)]


def make_graph(**attributes):
    return Data(**{"edge_index": torch.tensor(PAIRS).T, "y": torch.arange(30) % 2, "num_nodes": 30} | attributes)


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr], ids=str)
def test_adj_t_keeps_direction_weights_and_edge_attributes(layout):
    weights = torch.arange(1.0, len(PAIRS) + 1)
    data = core.load(ToSparseTensor(layout=layout)(make_graph(edge_weight=weights, edge_fee=weights / 4)))
    edges = data.edges
    actual = zip(edges.sources, edges.targets, edges.weights, 4 * edges.columns["edge_fee"], strict=True)
    assert sorted(actual) == [(*pair, number, number) for number, pair in enumerate(PAIRS, 1)]
    assert edges.directed


@pytest.mark.parametrize("split_labels", [False, True])
def test_supervision_labels_are_listed_and_are_not_an_edge_column(split_labels):
    torch.manual_seed(0)
    data = core.load(RandomLinkSplit(is_undirected=True, split_labels=split_labels)(ToUndirected()(make_graph()))[0])
    assert (data.edges.columns, data.edges.directed) == ({}, False)
    assert any("edge_label" in note and "supervision pairs" in note for note in data.notes)


@pytest.mark.parametrize("pattern", ["{}_idx", "{}_index", "idx_{}", "split_idx"])
def test_split_indices(pattern):
    indices = {"train": torch.arange(20), "valid": torch.tensor([20, 21]), "test": torch.arange(22, 29)}
    attributes = {pattern.format(name): indices if pattern == "split_idx" else indices[name] for name in indices}
    data = core.load(make_graph(**attributes))
    assert (data.splits.tolist(), data.notes) == ([[TRAIN] * 20 + [VALIDATION] * 2 + [TEST] * 7 + [UNUSED]], ())


def test_a_split_index_outside_the_graph_is_refused():
    with pytest.raises(core.InputError, match="train indices must be node numbers from 0 to 29"):
        core.load(make_graph(train_idx=torch.tensor([0, 30])))


def test_attributes_without_a_role_are_listed():
    data = core.load(make_graph(face=torch.zeros(3, 5), stopping_mask=torch.ones(30), year=2020))
    assert all(repr(name) in data.notes[0] for name in ("face", "stopping_mask", "year"))


@pytest.mark.parametrize("convert", [torch.clone, torch.Tensor.to_sparse])
def test_several_labels_per_node_are_an_indicator_matrix(convert):
    indicators = torch.tensor([[1.0, 1, 0], [0, 1, 0], [0, 0, 1]] * 10)
    raw = convert_pyg(make_graph(y=convert(indicators)), "graph", SchemaBuilder())
    np.testing.assert_array_equal(raw.labels, indicators)
