"""The candidates of `compare` for link prediction, fastest first."""

from typing import Any

from core.data.metadata import DatasetSummary

MAX_NEURAL_NODE_COUNT = 50_000  # on larger graphs, eigenmaps and neural networks leave no time for other candidates


def build_link_recipes(data_summary: DatasetSummary) -> dict[str, dict[str, Any]]:
    """Return the settings, by name, of each link prediction candidate that applies to `data_summary`."""
    recipes: list[tuple[str, dict[str, Any], bool]] = [
        ("popularity", {"model": "popularity"}, True),
        ("resource allocation", {"model": "heuristic", "heuristic": "resource-allocation"}, not data_summary.two_mode),
        ("rerank", {"model": "rerank"}, True),
        ("walks", {"model": "walks"}, True),
        ("ease", {"model": "ease"}, True),
        (
            "rerank (no features)",
            {"model": "rerank", "input": "identity"},
            data_summary.features > data_summary.edge_features,
        ),
        (
            "evidence (a network on pairs)",
            {"model": "evidence", "patience": 50},
            data_summary.nodes <= MAX_NEURAL_NODE_COUNT and not data_summary.two_mode,
        ),
        ("autoencoder", {"model": "autoencoder", "patience": 50}, data_summary.nodes <= MAX_NEURAL_NODE_COUNT),
    ]
    return {name: recipe for name, recipe, is_applicable in recipes if is_applicable}
