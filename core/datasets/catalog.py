"""Catalogue of the built-in datasets. The app's first screen imports it, so it must avoid slow imports."""

from dataclasses import dataclass
from typing import Literal

from core.datasets import netzschleuder
from core.errors import InputError
from core.settings.source import Source

NETZSCHLEUDER_PREFIX = f"{netzschleuder.URI_SCHEME}:"


@dataclass(frozen=True)
class CatalogEntry:
    """A built-in dataset: its description, default settings and loader function."""

    name: str
    summary: str
    kind: Literal["points", "graph", "citation"]
    defaults: dict[str, float]  # the generator settings that apply, with their defaults
    loader: str  # "module:function"


def _make_points_entry(name: str, summary: str, size: int, noise: float, data_seed: int = 0) -> CatalogEntry:
    defaults = {"size": size, "noise": noise, "data_seed": data_seed}
    return CatalogEntry(name, summary, "points", defaults, f"core.datasets.points:make_{name}")


def _make_citation_entry(name: str, summary: str) -> CatalogEntry:
    return CatalogEntry(name, summary, "citation", {}, "core.datasets.planetoid:fetch_planetoid")


BUILT_IN_DATASETS: dict[str, CatalogEntry] = {
    entry.name: entry
    for entry in (
        _make_points_entry("circles", "One ring inside another", 200, 0.05),
        _make_points_entry("gaussians", "Two clouds that a line separates", 4000, 0.5),
        _make_points_entry("blobs", "Two blobs and a ring", 1000, 0.05, data_seed=42),
        _make_points_entry("moons", "Two interlocking half moons", 200, 0.1),
        _make_points_entry("xor", "Opposite quadrants share a class", 400, 0.05),
        _make_points_entry("spirals", "Two arms wound round each other", 400, 0.03),
        _make_points_entry("hills", "A height to predict: two hills and a hollow", 500, 0.05),
        CatalogEntry(
            "karate",
            "Zachary's karate club: 34 members, two factions",
            "graph",
            {},
            "core.datasets.networks:load_karate",
        ),
        CatalogEntry(
            "circles-graph",
            "The two rings, known only by their links",
            "graph",
            {"size": 200, "noise": 0.05, "beta": 50.0, "data_seed": 0},
            "core.datasets.networks:make_circles_graph",
        ),
        CatalogEntry(
            "block-model",
            "Planted communities with noisy features",
            "graph",
            {"size": 600, "noise": 0.25, "classes": 4, "data_seed": 0},
            "core.datasets.networks:make_block_model",
        ),
        CatalogEntry(
            "payments",
            "Payments between accounts, a few of them money mules",
            "graph",
            {"size": 10_000, "data_seed": 0},
            "core.datasets.payments:make_payments",
        ),
        _make_citation_entry("cora", "2,708 papers on machine learning, 7 topics"),
        _make_citation_entry("citeseer", "3,327 papers on computer science, 6 topics"),
        _make_citation_entry("pubmed", "19,717 papers on diabetes, 3 topics"),
    )
}


def get_applicable_settings(dataset: str) -> set[str]:
    """Return the `Source` settings, other than `dataset`, that apply to this dataset name or path."""
    if dataset in BUILT_IN_DATASETS:
        return set(BUILT_IN_DATASETS[dataset].defaults)
    return {name for name, declaration in Source.get_declarations().items() if declaration.required_trait == "files"}


def check_applicable(source: Source) -> None:
    """Raise InputError if `source` has a setting that its dataset would ignore."""
    applicable_settings = get_applicable_settings(source.dataset)
    for name in source.get_non_default_values():
        if name not in {"dataset", "encoding", *applicable_settings}:  # any dataset's answers file has an encoding
            hint = (
                f"It takes: {', '.join(sorted(applicable_settings))}." if applicable_settings else "It has no settings."
            )
            raise InputError(f"{name} does not apply to the dataset {source.dataset}. {hint}", name)
