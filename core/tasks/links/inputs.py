"""The three encodings of node pairs as input to a link model, for both training and inference."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch

from core import progress
from core.data.dataset import Matrix
from core.data.metadata import TRAIN, UNUSED
from core.features.pair_features import compute_pair_features
from core.graph.links.observed_graph import ObservedGraph
from core.graph.links.similarity import NodeProfiles
from core.graph.pairs import iter_blocks
from core.graph.sparse import to_constant_features
from core.models import registry
from core.models.heads import PairBatch
from core.models.links import PairClassifier
from core.settings.training import Settings
from core.settings.traits import Trait
from core.tasks.levels.base import TrainingSet
from core.tasks.links import training_pairs
from core.tasks.links.holdout import EdgeHoldout

MAX_TRAINING_PAIR_COUNT = 40_000  # enough for the few weights of a pair classifier; more would only take longer
PAIR_BATCH_SIZE = 300_000


@dataclass(frozen=True)
class PairRows:
    """Consecutive rows of a link problem. The rows assigned to a split are edges and as many random non-edges."""

    pairs: np.ndarray
    features: np.ndarray  # from `PairEncoder.encode_pairs`
    y_true: np.ndarray
    split_assignment: np.ndarray

    @classmethod
    def from_segments(cls, segments: list["PairRows"]) -> "PairRows":
        """Concatenate `segments` field by field."""
        return cls(
            **{name: np.concatenate([vars(segment)[name] for segment in segments]) for name in vars(segments[0])}
        )


def _assign_to_training(pairs: np.ndarray, features: np.ndarray, y_true: np.ndarray) -> tuple[PairRows, TrainingSet]:
    return PairRows(pairs, features, y_true, np.full(len(pairs), TRAIN, np.int8)), TrainingSet(
        np.arange(len(pairs)), y_true
    )


class PairEncoder(ABC):
    """Converts node pairs to the input of a link model."""

    max_evaluation_count: int | None = None  # limit on a held-out split's edges, and on its non-edges

    def __init__(self, node_features: Matrix, settings: Settings, weighted: bool, device: torch.device) -> None:
        self.node_features, self.settings, self.weighted, self.device = node_features, settings, weighted, device

    @cached_property
    def profiles(self) -> NodeProfiles | None:
        if self.settings.input in ("auto", "identity"):
            return None
        is_reranker = registry.get_model_entry(self.settings).has_trait(Trait.RERANKS)
        return NodeProfiles(self.node_features, is_reranker and self.settings.cold_start)

    @abstractmethod
    def build_training_rows(self, holdout: EdgeHoldout, seed: int) -> tuple[PairRows, TrainingSet]:
        """Return the problem's first rows, and the subset of them to train on."""

    @abstractmethod
    def encode_pairs(self, graph: ObservedGraph, pairs: np.ndarray) -> np.ndarray:
        """Return one row of features for each of `pairs`, computed from `graph`."""

    def to_model_input(self, features: np.ndarray) -> Any:
        """Convert `features` from `encode_pairs` to the model's input."""
        return to_constant_features(features, self.device)


class EndpointEncoder(PairEncoder):
    """Passes the model all node features, and the endpoint indices of the pairs to score."""

    def build_training_rows(self, holdout: EdgeHoldout, seed: int) -> tuple[PairRows, TrainingSet]:
        split = holdout.split
        pairs, y_true = split.pairs[split.split_assignment == TRAIN], split.labels[split.split_assignment == TRAIN]
        return _assign_to_training(pairs, np.column_stack([pairs, 1 - y_true]), y_true)

    def encode_pairs(self, graph: ObservedGraph, pairs: np.ndarray) -> np.ndarray:
        """Append a zero column to `pairs`. It is 1 only for training negatives, which may be resampled."""
        return np.column_stack([pairs, np.zeros(len(pairs), np.int64)])

    @cached_property
    def _node_tensor(self) -> Any:
        return to_constant_features(self.node_features, self.device)

    def to_model_input(self, features: np.ndarray) -> PairBatch:
        rows = torch.from_numpy(features).to(self.device)
        return PairBatch(self._node_tensor, rows[:, :2].contiguous(), rows[:, 2:].bool())


class DescriptorEncoder(PairEncoder):
    """Encodes a pair as a few model-specific features, standardised with statistics of the training pairs."""

    def __init__(self, node_features: Matrix, settings: Settings, weighted: bool, device: torch.device) -> None:
        super().__init__(node_features, settings, weighted, device)
        model = registry.get_model_entry(settings).load_class()
        self.fold_count, self.describer = model.fold_count, model.make_featurizer(node_features, settings)

    def build_training_rows(self, holdout: EdgeHoldout, seed: int) -> tuple[PairRows, TrainingSet]:
        """Encode each fold of the training pairs on the graph with that fold's edges removed."""
        split, graph = holdout.split, holdout.training_graph
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(split.split_assignment == TRAIN))
        # A fold holds 1/fold_count of all training pairs, so on a large graph the first few folds suffice.
        fold_size, rows = min(-(-len(rows) // self.fold_count), MAX_TRAINING_PAIR_COUNT), rows[:MAX_TRAINING_PAIR_COUNT]
        folds = np.split(split.pairs[rows], range(fold_size, len(rows), fold_size))
        features = np.concatenate(
            [
                self.encode_pairs(graph.exclude_pairs(fold) if self.fold_count > 1 else graph, fold)
                for fold in progress.iter_with_progress(folds, "Describing pairs")
            ]
        )
        self.center, self.scale = features.mean(axis=0), np.maximum(features.std(axis=0), 1e-3)
        return _assign_to_training(split.pairs[rows], features, split.labels[rows])

    def encode_pairs(self, graph: ObservedGraph, pairs: np.ndarray) -> np.ndarray:
        return self.describer(graph, pairs)

    def to_model_input(self, features: np.ndarray) -> Any:
        return super().to_model_input((features - self.center) / self.scale)


class RerankerEncoder(PairEncoder):
    """Computes the reranker's pair features. Nothing is fitted, so they apply to any graph of the same kind."""

    max_evaluation_count = 10_000

    def build_training_rows(self, holdout: EdgeHoldout, seed: int) -> tuple[PairRows, TrainingSet]:
        rng, holdout_count = np.random.default_rng(seed), training_pairs.count_holdouts(holdout.training_graph)
        segments, targets = [], []
        isolates_sources = self.profiles is not None and self.profiles.predicts_partners(holdout.training_graph)
        edge_holdouts = training_pairs.iter_edge_holdouts(holdout.training_graph, rng, isolates_sources)
        for holdout_index, (graph, held_out_edges) in enumerate(edge_holdouts):
            progress.report_progress("Shortlisting candidates to learn from", holdout_index / holdout_count)
            sample = training_pairs.sample_training_pairs(graph, held_out_edges, self.profiles, 1 / holdout_count, rng)
            pairs = np.concatenate([sample.pairs, sample.non_edges])
            targets.append(np.pad(sample.targets, ((0, len(sample.non_edges)), (0, 0))))
            y_true, _, weights = targets[-1].T
            split_assignment = np.where((y_true == 1) | (weights == 0), TRAIN, UNUSED).astype(np.int8)
            segments.append(PairRows(pairs, self.encode_pairs(graph, pairs), y_true.astype(np.int64), split_assignment))
        all_targets = np.concatenate(targets)
        return PairRows.from_segments(segments), TrainingSet(
            rows := np.flatnonzero(all_targets[:, 2]), all_targets[rows]
        )

    def encode_pairs(self, graph: ObservedGraph, pairs: np.ndarray) -> np.ndarray:
        # Sorted by source, so that few blocks repeat the walks from one source.
        order, features = (np.argsort(pairs[:, 0], kind="stable"), None)
        for rows in (order[block] for block in iter_blocks(np.ones(len(pairs)), PAIR_BATCH_SIZE)):
            columns = compute_pair_features(graph, self.profiles, self.weighted, pairs[rows])
            features = np.empty((len(pairs), len(columns)), np.float32) if features is None else features
            features[rows] = np.array(list(columns.values()), np.float32).T
        assert features is not None
        return features


def create_pair_encoder(node_features: Matrix, settings: Settings, weighted: bool, device: torch.device) -> PairEncoder:
    """Create the pair encoder that the model in `settings` requires."""
    entry = registry.get_model_entry(settings)
    encoder_class = (
        RerankerEncoder
        if entry.has_trait(Trait.RERANKS)
        else DescriptorEncoder
        if issubclass(entry.load_class(), PairClassifier)
        else EndpointEncoder
    )
    return encoder_class(node_features, settings, weighted, device)
