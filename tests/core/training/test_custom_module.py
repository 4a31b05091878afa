import subprocess
import sys

import numpy as np
import pytest
import torch
from torch_geometric.nn import GCNConv

import core
from core.storage.frames import FrameStore
from core.training.resource_estimates import estimate_resources


class CustomGCN(torch.nn.Module):
    def __init__(self, feature_count, class_count):
        super().__init__()
        self.first, self.second = GCNConv(-1, 8), GCNConv(8, class_count)

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu(), edge_index)


def make_mlp(output_count=2):
    torch.manual_seed(0)
    layers = torch.nn.Linear(2, 12), torch.nn.BatchNorm1d(12), torch.nn.Tanh(), torch.nn.Linear(12, output_count)
    return torch.nn.Sequential(*layers)


@pytest.mark.parametrize("output_count", [1, 2])
def test_a_module_is_trained_as_a_copy_and_its_frames_are_recorded(output_count, device):
    module = make_mlp(output_count)
    initial_weight = module[0].weight.clone()
    result = core.train("circles", model=module, lr=0.05, record=True, device=device)
    assert result.metrics["test"]["accuracy"] > 0.9
    assert torch.equal(module[0].weight, initial_weight)
    assert not torch.equal(result.model[0].weight, initial_weight)
    frame_store = FrameStore(result.run_directory.get_seed_directory())
    frame = frame_store.read_frame(frame_store.list_epochs()[-1])
    assert frame_store.read_scene().shape == [2, 12, 1]
    assert frame.grid.shape[-1] == 1
    assert len(frame.responses[0]) == len(frame.outgoing_weights[0]) == 12
    predictions = result.predict("circles")
    np.testing.assert_allclose(predictions["confidence"], result.predictions["confidence"], atol=1e-4)


def test_a_pyg_module_from_a_factory_gets_the_edges(device):
    result = core.train("karate", model=CustomGCN, epochs=60, seeds=2, device=device)
    assert result.metrics["train"]["accuracy"] > 0.9
    assert result.embeddings.shape == (34, 1 + 8)


def test_later_seeds_start_from_other_weights():
    first, second = core.train("circles", model=make_mlp(), epochs=1, seeds=2, split_seed=0).per_seed
    assert first.metrics != second.metrics


def test_an_incompatible_module_is_rejected():
    with pytest.raises(core.GraphlearnError, match="returns 5 outputs per row, and this task needs 2"):
        core.train("circles", model=make_mlp(5))
    with pytest.raises(core.GraphlearnError, match="takes edges"):
        core.train("circles", model=CustomGCN)


@pytest.mark.parametrize(("dataset", "has_edges"), [("karate", True), ("circles", False)])
def test_an_optional_edge_index_receives_the_edges_if_there_are_any(dataset, has_edges):
    received = set()

    class OptionalGraphModel(torch.nn.Linear):
        def forward(self, x, scale=1.0, edge_index=None):
            received.add(edge_index is not None)
            return scale * super().forward(x)

    core.train(
        dataset, model=lambda feature_count, output_count: OptionalGraphModel(feature_count, output_count), epochs=2
    )
    assert received == {has_edges}


@pytest.mark.parametrize("sibling_path", ["blocks.py", "blocks/__init__.py"])
def test_each_model_file_imports_its_own_sibling_module(tmp_path, sibling_path):
    source = """
from torch.nn import Linear, Sequential
from blocks import WIDTH

def make(inputs, outputs):
    import blocks
    return Sequential(Linear(inputs, WIDTH), Linear(blocks.WIDTH, outputs))
"""
    for width in (5, 23, 5):
        directory = tmp_path / str(width)
        (directory / sibling_path).parent.mkdir(parents=True, exist_ok=True)
        (directory / sibling_path).write_text(f"WIDTH = {width}")
        (directory / "network.py").write_text(source)
        assert core.train("moons", model=f"{directory}/network.py:make", epochs=1).model[0].out_features == width


def test_the_memory_estimate_counts_densified_features():
    settings = core.train(
        "karate", model=lambda feature_count, output_count: torch.nn.Linear(feature_count, output_count), epochs=1
    ).settings
    data = core.load("block-model", size=5000)
    assert estimate_resources(data, settings.model_copy(update={"input": "identity"})).host_bytes > 4 * 5000**2


@pytest.mark.parametrize(
    ("prelude", "expected"),
    [
        ("import torch; vars(torch.jit).pop('script', None)", 'pip install "torch<2.16"'),
        ("import sys; sys.modules['torch_geometric'] = None", "pip install torch-geometric"),
    ],
)
def test_a_pyg_import_error_names_its_cause_and_remedy(tmp_path, prelude, expected):
    (path := tmp_path / "network.py").write_text("import torch_geometric")
    script = f"{prelude}; import core; core.train('karate', model='{path}:make')"
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert expected in process.stderr.splitlines()[-1]
