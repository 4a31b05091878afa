"""The candidates of the race that resolves `auto`: a few unlike models, with a schedule for the dataset's size."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

from core.data.metadata import DatasetSummary
from core.settings.traits import Trait
from core.tasks.metrics import has_rare_class
from core.tasks.registry import TaskEntry

SMALL_GRAPH_NODE_COUNT = 500
MAX_IDENTITY_INPUT_NODE_COUNT = 5000  # an embedding per node cannot be raced on a subgraph
MANY_LABELS_COUNT = 1000  # training rows
MAX_PROPAGATION_LABEL_COUNT = 5000  # with more and few classes, models on surroundings learn at least as much
MIN_SPARSE_TREE_LABEL_COUNT = 300  # with fewer training rows, trees cannot select among thousands of columns
MAX_GRAPH_TREE_CLASS_COUNT, MAX_TABLE_TREE_CLASS_COUNT = 20, 100  # a boosting round fits one tree per class
MAX_LABEL_INPUT_CLASS_COUNT = 200  # labels as input take a dense column per class
MIN_EARLY_STOPPING_NODE_COUNT = 1000  # on fewer nodes an epoch costs little, and validation scores are noisy
BASE_SCHEDULE_NODE_COUNT, MAX_SPEEDUP = 10_000, 3
MAX_FULL_BATCH_SIZE = 5_000_000  # nodes plus edges; a larger graph may be switched to neighbour sampling
MIN_MINIBATCH_ROW_COUNT, BATCH_SIZE = 8000, 512
MINIBATCH_STEP_COUNT, MINIBATCH_PATIENCE_STEP_COUNT = 2000, 200
BAG_OF_WORDS_SETTINGS = {"scaling": "rows", "input_dropout": 0.5, "lr": 0.02}  # regularise a GCN with few labels
SCHEDULE_SETTINGS = ("epochs", "patience", "lr", "lr_changes", "batch_size", "optimizer")


@dataclass(frozen=True)
class RaceCandidate:
    """A model with the settings of its full run, and the shorter schedule with which it races."""

    name: str
    model: str
    race_settings: dict[str, Any]  # `epochs` is that of the first round
    settings: dict[str, Any] = field(default_factory=dict)


GCN = RaceCandidate("gcn", "gcn", {"epochs": 20, "lr": 0.03, "scaling": "auto", "input_dropout": 0.0})
SAGE = RaceCandidate(
    "sage",
    "sage",
    {"epochs": 40, "lr": 0.05, "hidden": (32,), "dropout": 0.1},
    {"hidden": (64, 64), "dropout": 0.3, "shown_labels": 0.6, "weight_decay": 1e-4, "epochs": 400, "patience": 80},
)
NEIGHBORHOOD_MLP = RaceCandidate(
    "mlp",
    "mlp",
    {"epochs": 20, "lr": 0.015},
    {"input": "surroundings", "hidden": (64,), "dropout": 0.5, "lr": 0.005, "epochs": 400, "patience": 80},
)
NO_GRAPH_MLP = RaceCandidate("mlp without neighbours", "mlp", {"epochs": 20, "lr": 0.02})
TABLE_MLP = RaceCandidate("mlp", "mlp", {"epochs": 100, "lr": 0.03})
TREES = RaceCandidate("trees", "trees", {"epochs": 12, "lr": 0.25, "leaves": 12})
LABEL_PROPAGATION = RaceCandidate("label-propagation", "label-propagation", {"epochs": 8})


def _list_graph_candidates(summary: DatasetSummary, given_names: Collection[str]) -> list[RaceCandidate]:
    is_rare = has_rare_class(summary.classes, summary.imbalance)
    is_eligible = {
        GCN.name: summary.features or summary.nodes <= MAX_IDENTITY_INPUT_NODE_COUNT,
        SAGE.name: summary.features
        and (is_rare or not summary.sparse_features)
        and summary.classes <= MAX_LABEL_INPUT_CLASS_COUNT,
        NEIGHBORHOOD_MLP.name: summary.classes <= MAX_LABEL_INPUT_CLASS_COUNT,
        NO_GRAPH_MLP.name: summary.features and "input" not in given_names,
        LABEL_PROPAGATION.name: summary.training < MAX_PROPAGATION_LABEL_COUNT
        or summary.classes > MAX_GRAPH_TREE_CLASS_COUNT,
        TREES.name: summary.classes <= MAX_GRAPH_TREE_CLASS_COUNT
        and not (summary.sparse_features and summary.training < MIN_SPARSE_TREE_LABEL_COUNT),
    }
    if summary.features and is_rare:
        candidates = [SAGE, TREES, NEIGHBORHOOD_MLP, GCN, LABEL_PROPAGATION, NO_GRAPH_MLP]
    elif summary.features or summary.nodes <= min(SMALL_GRAPH_NODE_COUNT, 2 * summary.training):
        candidates = [GCN, NEIGHBORHOOD_MLP, TREES, LABEL_PROPAGATION, SAGE, NO_GRAPH_MLP]
    elif summary.training < MANY_LABELS_COUNT:
        candidates = [LABEL_PROPAGATION, NEIGHBORHOOD_MLP, TREES, GCN]
    else:
        candidates = [NEIGHBORHOOD_MLP, LABEL_PROPAGATION, TREES, GCN]
    return [candidate for candidate in candidates if is_eligible[candidate.name]]


def _list_table_candidates(task: TaskEntry, summary: DatasetSummary) -> list[RaceCandidate]:
    linear_model = "ridge" if task.has_trait(Trait.REGRESSION) else "logistic"
    linear = RaceCandidate(linear_model, linear_model, {"epochs": 20})
    if summary.classes > MAX_TABLE_TREE_CLASS_COUNT:
        return [TABLE_MLP, linear]
    prefers_trees = summary.training >= MANY_LABELS_COUNT and summary.features > 2 and not summary.sparse_features
    return [TREES, TABLE_MLP, linear] if prefers_trees else [TABLE_MLP, TREES, linear]


def _shorten_schedule(lr: float, epochs: int, patience: int, node_count: int) -> dict[str, Any]:
    """Take fewer and larger steps as `node_count` grows: more rows reduce the noise of gradients and of scores."""
    speedup = min(max(math.sqrt(node_count / BASE_SCHEDULE_NODE_COUNT), 1), MAX_SPEEDUP)
    return {
        "lr": float(f"{lr * speedup:.2g}"),
        "epochs": round(epochs / speedup),
        "patience": round(patience / speedup**2),
    }


def _build_schedule(candidate: RaceCandidate, summary: DatasetSummary) -> dict[str, Any]:
    """Return the schedule of the full run of `candidate`, without the epochs that gain nothing at this size."""
    if candidate.model == "mlp" and summary.training >= MIN_MINIBATCH_ROW_COUNT:
        step_count = math.ceil(summary.training / BATCH_SIZE)
        return {
            "batch_size": BATCH_SIZE,
            "lr": 0.003,
            "averaging": 0.6,
            "epochs": max(8, MINIBATCH_STEP_COUNT // step_count),
            "patience": max(2, MINIBATCH_PATIENCE_STEP_COUNT // step_count),
        }
    if candidate is TREES and summary.nodes > BASE_SCHEDULE_NODE_COUNT:
        return _shorten_schedule(0.05, 1000, 80, summary.nodes)
    if summary.nodes < MIN_EARLY_STOPPING_NODE_COUNT or summary.nodes + (summary.edges or 0) > MAX_FULL_BATCH_SIZE:
        return {}
    if candidate is GCN:
        return _shorten_schedule(0.01, 200, 60, summary.nodes)
    return _shorten_schedule(0.01, 400, 80, summary.nodes) if candidate is SAGE else {}


def has_race(task: TaskEntry) -> bool:
    """Return whether a race resolves `auto` for `task`: it predicts one class or one number per node."""
    return task.has_trait(Trait.NODES) and bool(task.traits & {Trait.CLASSES, Trait.REGRESSION})


def list_race_candidates(
    task: TaskEntry, summary: DatasetSummary, given_names: Collection[str], is_bag_of_words: bool
) -> list[RaceCandidate]:
    """Return the candidates for `task`, in the order that breaks ties; none if the task has no race.

    If `given_names`, the settings that the user gave, include part of the schedule, none of it is adapted.
    `is_bag_of_words` says that all features are sparse and non-negative.
    """
    if not has_race(task):
        return []
    candidates = (
        _list_graph_candidates(summary, given_names) if summary.edges else _list_table_candidates(task, summary)
    )
    if any(name in given_names for name in SCHEDULE_SETTINGS):
        return candidates
    gcn_settings = (
        BAG_OF_WORDS_SETTINGS
        if is_bag_of_words and "input" not in given_names and summary.training < MANY_LABELS_COUNT
        else {}
    )
    return [
        replace(
            candidate,
            settings=candidate.settings
            | _build_schedule(candidate, summary)
            | (gcn_settings if candidate is GCN else {}),
        )
        for candidate in candidates
    ]
