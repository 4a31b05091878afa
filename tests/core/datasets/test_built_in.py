import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn import datasets

from core.data import limits
from core.datasets.catalog import BUILT_IN_DATASETS, get_applicable_settings
from core.datasets.loader import load, load_source
from core.datasets.payments import payments_truth
from core.errors import InputError
from core.inspection.dataset_report import build_dataset_report

SYNTHETIC_DATASETS = [name for name, entry in BUILT_IN_DATASETS.items() if entry.defaults]


def assert_sample(data, points, labels):
    np.testing.assert_allclose(data.features, points, atol=1e-6)
    np.testing.assert_array_equal(data.target.values, labels)


def test_circles_and_moons_match_scikit_learn():
    assert_sample(load("circles"), *datasets.make_circles(200, noise=0.05, factor=0.5, random_state=0))
    assert_sample(load("moons", size=51, noise=0.2, data_seed=3), *datasets.make_moons(51, noise=0.2, random_state=3))


def test_blobs_match_their_definition():
    clouds = datasets.make_blobs(200, centers=2, cluster_std=1.9, random_state=42)
    rings = datasets.make_circles((600, 200), noise=0.05, factor=0.1, random_state=42)
    points = np.vstack([clouds[0], rings[0] * 3 + np.array([2.5, -7])])
    assert_sample(load("blobs"), points, np.concatenate([clouds[1], rings[1]]))


def test_gaussians_and_xor_have_their_shape():
    data = load("gaussians")
    for label, center in enumerate([(3, 2), (4, 5)]):
        cloud = data.features[data.target.values == label]
        assert len(cloud) == 2000
        np.testing.assert_allclose([cloud.mean(axis=0), cloud.std(axis=0)], [center, (0.5, 0.5)], atol=0.04)
    data = load("xor", noise=0)
    np.testing.assert_array_equal(data.target.values, data.features.prod(axis=1) < 0)


@pytest.mark.parametrize("name", SYNTHETIC_DATASETS)
def test_generators_obey_size_and_seed_and_can_be_loaded_again(name):
    data = load(name, size=33, data_seed=1)
    assert len(data) == 33
    assert (
        load_source(data.provenance.source).fingerprint
        == data.fingerprint
        != load(name, size=33, data_seed=2).fingerprint
    )


def test_karate_has_the_published_spectrum():
    data = load("karate")
    adjacency = data.adjacency.toarray()
    eigenvalues = np.linalg.eigvalsh(np.diag(adjacency.sum(axis=1)) - adjacency)
    np.testing.assert_allclose(eigenvalues[:4], [0, 0.462465861, 0.889596027, 0.958340722], atol=1e-5)
    assert (data.summary.edges, data.features, build_dataset_report(data).classes) == (
        77,
        None,
        {"Mr. Hi": 17, "Officer": 17},
    )


@pytest.mark.parametrize(("size", "beta"), [(200, 50), (200, 70), (2000, 50)])
def test_circles_graph_has_the_edges_that_its_probabilities_predict(size, beta):
    data = load("circles-graph", size=size, beta=beta)
    edge_probabilities = (
        1 - (1 - np.minimum(1, beta * np.exp(-pdist(data.positions) / (0.05 * np.sqrt(200 / size))))) ** 2
    )
    assert abs(data.summary.edges - edge_probabilities.sum()) < 4 * np.sqrt(
        (edge_probabilities * (1 - edge_probabilities)).sum()
    )
    assert data.features is None


def test_block_model_noise_is_the_fraction_of_inter_class_edges():
    report = build_dataset_report(load("block-model", size=20_001, noise=0.4, classes=5))
    assert report.homophily == pytest.approx(0.6, abs=0.01)
    assert sorted(report.classes.values()) == [4000, 4000, 4000, 4000, 4001]


def test_payments_match_their_definition():
    data, y_true = load("payments"), payments_truth()
    is_labelled, edges = data.target.values >= 0, data.edges
    assert (is_labelled.mean(), y_true.mean(), data.classes) == (0.4, 0.02, ("honest", "mule"))
    np.testing.assert_array_equal(data.target.values[is_labelled], y_true[is_labelled])
    assert data.summary.directed and data.summary.timed and list(data.table) == ["age", "check"]
    assert len(edges) == pytest.approx(60_000 + 200 * 4.8, abs=100)
    between_mules = (y_true[edges.sources] & y_true[edges.targets]) == 1
    assert np.median(np.log(edges.columns["amount"][between_mules])) == pytest.approx(5.5, abs=0.3)
    assert data.table["age"][y_true == 1].mean() == pytest.approx(350, rel=0.2)


@pytest.mark.parametrize("name", SYNTHETIC_DATASETS)
def test_a_size_above_the_memory_limit_is_rejected(name, monkeypatch):
    monkeypatch.setattr(
        limits, "get_max_array_bytes", lambda: 30_000_000 if BUILT_IN_DATASETS[name].kind == "graph" else 10_000_000
    )
    with pytest.raises(InputError, match="limit on this machine"):
        load(name, size=200_000)


@pytest.mark.parametrize(
    ("name", "settings", "field", "message"),
    [
        ("circels", {}, "dataset", "Did you mean 'circles'"),
        ("circles", {"beta": 3}, "beta", "does not apply"),
        ("karate", {"size": 50}, "size", "no settings"),
        ("cora", {"label": "x"}, "label", "does not apply"),
        ("circles", {"size": 1}, "size", "at least 10"),
        ("circles", {"sise": 100}, "sise", "Did you mean 'size'"),
        ("block-model", {"noise": 2}, "noise", "at most 1"),
    ],
)
def test_bad_settings_name_their_field(name, settings, field, message):
    with pytest.raises(InputError, match=message) as raised:
        load(name, **settings)
    assert raised.value.field == field


def test_files_take_the_file_settings():
    assert {"nodes", "label", "ends", "encoding"} <= get_applicable_settings(
        "edges.csv"
    ) and "size" not in get_applicable_settings("edges.csv")


def test_loading_imports_no_heavy_library():
    script = """
import sys, core.datasets.catalog, core.datasets.netzschleuder
assert not {"numpy", "pandas", "requests"} & set(sys.modules)
from core.datasets.loader import load
load("circles")
assert not {"torch", "sklearn", "networkx", "requests", "openpyxl"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
