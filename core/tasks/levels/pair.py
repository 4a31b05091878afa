"""The pair level, for link prediction: a sample is an edge or a candidate pair of nodes."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from core import progress
from core.data.dataset import Dataset
from core.data.metadata import SPLIT_NAMES, TRAIN, UNUSED, DatasetSummary
from core.data.target import Target
from core.errors import InputError
from core.features.inputs import FittedState, NodeInputs, build_node_inputs
from core.features.neighbor_aggregates import ObservedLabels
from core.graph.links.observed_graph import ObservedGraph
from core.graph.links.pair_space import PairSpace
from core.graph.operators import Graph
from core.models import registry
from core.models.heads import InnerProductHead
from core.models.links import PairClassifier
from core.settings.split_syntax import TIME_SPLIT
from core.settings.training import Settings
from core.settings.traits import Trait
from core.tasks.levels.base import Level, Problem, TrainingSet
from core.tasks.links import training_pairs
from core.tasks.links.baselines import evaluate_baselines
from core.tasks.links.holdout import EdgeHoldout, build_full_graph
from core.tasks.links.inputs import PairEncoder, PairRows, create_pair_encoder
from core.tasks.links.notes import iter_evaluation_notes
from core.tasks.links.scorer import LinkScorer, RankingSet, compute_tie_breaks
from core.tasks.metrics import Metrics
from core.tasks.objectives.base import Objective
from core.tasks.objectives.ranking import LinkRanking
from core.tasks.objectives.scorer import Scorer


@dataclass(frozen=True, kw_only=True)
class LinkProblem(Problem):
    """Its rows are the training pairs, then each held-out split's labelled pairs and candidate lists."""

    pairs: np.ndarray  # node indices of shape (rows, 2)
    pair_encoder: PairEncoder
    training_pairs: TrainingSet
    ranking_sets: dict[int, RankingSet] = field(default_factory=dict)

    @property
    def training_set(self) -> TrainingSet:
        return self.training_pairs

    @property
    def plottable_rows(self) -> np.ndarray:
        return np.flatnonzero(self.split_assignment != UNUSED)

    def format_samples(self, node_names: pd.Index, rows: np.ndarray) -> list[str]:
        return (node_names[self.pairs[rows, 0]] + " - " + node_names[self.pairs[rows, 1]]).tolist()

    def create_scorer(self, objective: Objective, device: torch.device) -> Scorer:
        assert isinstance(objective, LinkRanking)
        return LinkScorer(objective, self.y_true, self.split_assignment, device, self.ranking_sets)


def _build_node_inputs(
    data: Dataset, observed_graph: ObservedGraph, settings: Settings, input_state: FittedState | None
) -> NodeInputs:
    progress.report_progress("Preparing the input")
    observed_data = replace(data, edges=observed_graph.edges).without_labels()
    return build_node_inputs(
        observed_data, settings, ObservedLabels(np.arange(len(data)), np.empty((len(data), 0))), input_state
    )


def _get_graph_kind(observed_graph: ObservedGraph) -> tuple[bool, ...]:
    return observed_graph.directed, observed_graph.pair_space.is_bipartite, observed_graph.timed


def can_transfer_to(data: Dataset, settings: Settings, objective: LinkRanking) -> bool:
    """Return whether the model applies without retraining to `data`, a graph that it was not trained on."""
    is_inductive = registry.get_model_entry(settings).has_trait(Trait.RERANKS) and settings.input in (
        "identity",
        "features",
    )
    return is_inductive and _get_graph_kind(build_full_graph(data, settings)) == objective.graph_kind


class PairLevel(Level):
    rows_are_nodes = has_fixed_samples = False

    def split_samples(self, data: Dataset, settings: Settings, seed: int) -> np.ndarray:
        return EdgeHoldout.from_dataset(data, settings, seed).split.split_assignment

    def summarize_samples(self, data: Dataset, settings: Settings) -> DatasetSummary:
        """Summarise `data`. It is marked as `timed` only if a temporal split is possible."""
        pair_space, timed = PairSpace.from_dataset(data), data.summary.timed
        if timed:
            try:
                self.split_samples(
                    data, settings.model_copy(update={"split": f"{TIME_SPLIT} {settings.split.split()[-1]}"}), 0
                )
            except InputError:
                timed = False
        return replace(data.summary, directed=pair_space.directed, two_mode=pair_space.is_bipartite, timed=timed)

    def build_problem(self, data: Dataset, settings: Settings, seed: int, device: torch.device) -> Problem:
        progress.report_progress("Splitting the edges")
        holdout = EdgeHoldout.from_dataset(data, settings, seed)
        observed_graph, split = holdout.training_graph, holdout.split
        inputs = _build_node_inputs(data, observed_graph, settings, None)
        weighted = bool((observed_graph.pair_weights.data != 1).any())
        pair_encoder = create_pair_encoder(inputs.matrix, settings, weighted, device)
        training_rows, training_set = pair_encoder.build_training_rows(holdout, seed)
        segments, ranking_sets, baseline_metrics = [training_rows], {}, dict[str, Metrics]()
        for split_index in holdout.split_indices:
            progress.report_progress(f"Shortlisting the {SPLIT_NAMES[split_index]} candidates")
            split_graph = holdout.get_observed_graph(split_index)
            candidate_lists = holdout.build_candidate_lists(split_index, split_graph, pair_encoder.profiles)
            evaluation_rows = holdout.select_evaluation_rows(split_index, pair_encoder.max_evaluation_count)
            pairs = np.concatenate([split.pairs[evaluation_rows], candidate_lists.pairs])
            y_true = split.labels[evaluation_rows]
            split_assignment = np.repeat(
                np.array([split_index, UNUSED], np.int8), [len(evaluation_rows), len(candidate_lists.pairs)]
            )
            segments.append(
                PairRows(
                    pairs,
                    pair_encoder.encode_pairs(split_graph, pairs),
                    np.pad(y_true, (0, len(candidate_lists.pairs))),
                    split_assignment,
                )
            )
            end = sum(len(segment.pairs) for segment in segments)
            ranking_sets[split_index] = RankingSet(
                candidate_lists,
                slice(end - len(candidate_lists.pairs), end),
                compute_tie_breaks(split_graph, candidate_lists.pairs),
            )
            progress.report_progress("Scoring the baselines")
            for name, scores in evaluate_baselines(
                holdout, split_index, split_graph, candidate_lists, evaluation_rows
            ).items():
                baseline_metrics.setdefault(name, {})[SPLIT_NAMES[split_index]] = scores
        rows = PairRows.from_segments(segments)
        is_reranker = registry.get_model_entry(settings).has_trait(Trait.RERANKS)
        train_rows = np.flatnonzero(training_rows.split_assignment == TRAIN)
        objective = replace(
            LinkRanking.fit(Target(training_rows.y_true), train_rows, settings),
            graph_kind=_get_graph_kind(observed_graph),
            weighted=weighted,
            log_odds_offset=training_pairs.compute_prior_log_odds(observed_graph) if is_reranker else 0.0,
            evaluation_notes=tuple(iter_evaluation_notes(data, settings, holdout, ranking_sets)),
        )
        return LinkProblem(
            level=self,
            objective=objective,
            inputs=inputs,
            x=pair_encoder.to_model_input(rows.features),
            graph=Graph(observed_graph.adjacency, device),
            y_true=rows.y_true,
            split_assignment=rows.split_assignment,
            pairs=rows.pairs,
            named_baselines=baseline_metrics,
            pair_encoder=pair_encoder,
            training_pairs=training_set,
            ranking_sets=ranking_sets,
        )

    def rebuild_problem(
        self,
        data: Dataset,
        settings: Settings,
        objective: Objective,
        split_assignment: np.ndarray,
        device: torch.device,
        input_state: FittedState | None = None,
    ) -> Problem:
        """Build a problem with only the rows that inference needs.

        Unless `can_transfer_to` holds, `data` must be the training data.
        """
        assert isinstance(objective, LinkRanking)
        is_transferred = can_transfer_to(data, settings, objective)
        holdout = None if is_transferred else EdgeHoldout.from_dataset(data, settings, settings.seed)
        observed_graph = holdout.training_graph if holdout else build_full_graph(data, settings)
        inputs = _build_node_inputs(data, observed_graph, settings, input_state)
        pair_encoder = create_pair_encoder(inputs.matrix, settings, objective.weighted, device)
        x = (
            pair_encoder.to_model_input(pair_encoder.build_training_rows(holdout, settings.seed)[0].features)
            if holdout
            else None
        )
        empty_array = np.empty(0, np.int64)
        graph = Graph(observed_graph.adjacency, device)
        return LinkProblem(
            self,
            objective,
            inputs,
            x,
            graph,
            empty_array,
            empty_array,
            pairs=empty_array,
            pair_encoder=pair_encoder,
            training_pairs=TrainingSet(empty_array, empty_array),
        )

    def build_network(self, encoder_class: Any, in_channels: int, out_channels: int, settings: Settings) -> nn.Module:
        """A PairClassifier reads pair features itself. Any other model embeds the nodes for an inner product."""
        if issubclass(encoder_class, PairClassifier):
            return super().build_network(encoder_class, in_channels, out_channels, settings)
        return InnerProductHead(encoder_class, in_channels, settings)
