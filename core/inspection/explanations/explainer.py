"""Local explanations: the effect of each feature and neighbour on one node's prediction."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from core import progress
from core.data.dataset import Dataset
from core.data.metadata import LABEL_SEPARATOR, NO_LABELS_TEXT
from core.errors import InputError, make_unknown_name_error
from core.inspection.explanations.attributions import Attribution, DisplayValue, Explanation, format_display_value
from core.inspection.explanations.perturbation_graph import NO_NEIGHBOR, NodeCopies, find_neighborhood
from core.inspection.explanations.predictor import CPU, PerturbationPredictor, Substitution
from core.inspection.explanations.protocols import ExplainableModel
from core.inspection.source_columns import to_display_value
from core.training import devices

DEFAULT_REASON_COUNT = 20
MAX_FEATURE_COUNT = 300  # beyond this, only the features furthest from their baselines are ablated
MAX_NEIGHBOR_PAIR_COUNT = 600_000  # limit on a hub's neighbour count times its number of copies
MIN_RELATIVE_EFFECT = 1e-4  # an effect below this fraction of the largest is rounding error


@dataclass(frozen=True)
class Perturbation:
    """One ablation of a feature group or a neighbour. The weights of a cause's perturbations sum to 1."""

    cause: str | int | None = None  # a feature group's name or a neighbour's row index
    substitution: Substitution = None
    removed_neighbor: int = NO_NEIGHBOR
    weight: float = 1.0


class Explainer:
    """Explains a model's node predictions by ablation.

    Construction costs about one prediction pass. Each explanation then reads only a node's neighbourhood.
    """

    def __init__(self, model: ExplainableModel, data: Dataset) -> None:
        if not model.level.has_fixed_samples:
            raise InputError("Explanations are available for node predictions only, and this model predicts links.")
        self.model, self.data = model, data
        self.predictors = [PerturbationPredictor(member, data) for member in model.members]
        self.adjacency = data.adjacency if any(predictor.uses_neighbors for predictor in self.predictors) else None

    @cached_property
    def predictions(self) -> np.ndarray:
        return self.model.combine_predictions([member.outcome.predictions for member in self.model.members])

    @cached_property
    def prediction_table(self) -> pd.DataFrame:
        return self.model.level.build_prediction_table(
            self.data, self.model.objective, self.predictions, self.model.members[0].outcome.split_assignment
        )

    def explain_node(
        self, node: int, class_name: str | None = None, max_reason_count: int | None = DEFAULT_REASON_COUNT
    ) -> Explanation:
        """Explain the prediction for row index `node`, keeping the `max_reason_count` largest effects.

        `class_name` is the class to explain; the default is the predicted class, or the most probable label.
        """
        data, predicted = self.data, self._get_cell("predicted", node)
        if class_name is not None and not data.classes:
            raise InputError("This model predicts a number, so there is no class to name.")
        if class_name is not None and class_name not in data.classes:
            raise make_unknown_name_error("class", class_name, data.classes)
        class_name = class_name or (str(predicted) if data.target.is_multiclass else None)
        output_index = int(self.predictions[node].argmax()) if class_name is None else data.classes.index(class_name)
        effects = self.compute_effects(node, output_index)
        return Explanation(
            id=data.unique_ids[node],
            name=self._get_node_name(node),
            label=self._get_cell("label", node),
            predicted=predicted,
            about=data.classes[output_index] if data.classes else None,
            probability=float(self.predictions[node, output_index]) if data.classes else None,
            reasons=[
                self._build_attribution(cause, node, effect)
                for cause, effect in list(effects.items())[:max_reason_count]
            ],
            neighbours=self._count_neighbor_labels(node),
            neighbor_count=0 if data.adjacency is None else data.adjacency[[node]].nnz,
        )

    def compute_effects(self, node: int, output_index: int) -> dict[str | int, float]:
        """Return the decrease in output `output_index` of `node` when each cause is ablated, largest magnitude
        first.
        """
        nodes = np.array([node]) if self.adjacency is None else find_neighborhood(self.adjacency, node)
        perturbations = [Perturbation(), *self._build_feature_perturbations(node)]
        perturbations += self._build_edge_perturbations(nodes)
        copies = NodeCopies.from_neighborhood(
            self.adjacency, nodes, np.array([perturbation.removed_neighbor for perturbation in perturbations])
        )
        substitutions = [perturbation.substitution for perturbation in perturbations]
        adjacencies_by_weighting = dict[str, list[sparse.csr_array]]()
        member_predictions = []
        with (
            progress.use_listener(None),
            devices.use_compute_context(CPU, 1, 0, 0),
        ):  # the problem is too small to gain from threads
            for predictor in self.predictors:
                if (
                    weighting := predictor.settings.edge_weights
                ) not in adjacencies_by_weighting and predictor.uses_neighbors:
                    adjacencies_by_weighting[weighting] = [
                        copies.build_adjacency(adjacency) for adjacency in predictor.adjacencies
                    ]
                member_predictions.append(
                    predictor.predict_copies(copies, substitutions, adjacencies_by_weighting.get(weighting, []))
                )
        predictions = self.model.combine_predictions(member_predictions).astype(np.float64)
        values = predictions[:, output_index]
        if self.data.target.is_multiclass and values[0] > 0.5:
            # A probability near 1 loses precision, so use the sum of the other classes.
            values = -np.delete(predictions, output_index, axis=1).sum(axis=1)
        effects: dict[str | int, float] = {}
        for perturbation, value in zip(perturbations, values.tolist(), strict=True):
            if perturbation.cause is not None:
                effects[perturbation.cause] = effects.get(perturbation.cause, 0) + perturbation.weight * (
                    values[0] - value
                )
        min_effect = MIN_RELATIVE_EFFECT * max(map(abs, effects.values()), default=0)
        ranked_causes = sorted(effects, key=lambda cause: -abs(effects[cause]))
        return {cause: float(effects[cause]) for cause in ranked_causes if abs(effects[cause]) > min_effect}

    def _build_feature_perturbations(self, node: int) -> list[Perturbation]:
        baselines = {
            name: group_baselines
            for predictor in self.predictors
            for name, group_baselines in predictor.feature_groups.find_baselines(node).items()
        }
        return [
            Perturbation(name, substitution=(name, baseline_node), weight=weight)
            for name in sorted(baselines, key=lambda name: -baselines[name].distance)[:MAX_FEATURE_COUNT]
            for baseline_node, weight in zip(baselines[name].nodes, baselines[name].weights, strict=True)
        ]

    def _build_edge_perturbations(self, nodes: np.ndarray) -> list[Perturbation]:
        """Remove one neighbour at a time.

        Over the limit, prefer labelled and then low-degree ones: they matter most.
        """
        if self.adjacency is None:
            return []
        degrees = self.adjacency.indptr[nodes + 1] - self.adjacency.indptr[nodes]
        first_hop = slice(1, degrees[0] + 1)
        neighbors = nodes[first_hop][np.lexsort((degrees[first_hop], ~self.data.target.is_labelled[nodes[first_hop]]))]
        return [
            Perturbation(neighbor, removed_neighbor=neighbor)
            for neighbor in neighbors[: MAX_NEIGHBOR_PAIR_COUNT // max(len(neighbors), 1)].tolist()
        ]

    def _build_attribution(self, cause: str | int, node: int, effect: float) -> Attribution:
        if isinstance(cause, int):
            name = self.data.unique_ids[cause]
            return Attribution(
                "neighbour", name, self._describe_label(cause), effect, called=self._get_node_name(cause)
            )
        groups = next(
            predictor.feature_groups for predictor in self.predictors if cause in predictor.feature_groups.by_name
        )
        value, typical = groups.by_name[cause].get_values(node)
        return Attribution("feature", cause, value, effect, typical)

    def _get_node_name(self, node: int) -> str | None:
        return None if self.data.names is None or pd.isna(self.data.names[node]) else self.data.names[node]

    def _describe_label(self, node: int) -> DisplayValue:
        label = self._get_cell("label", node)
        return f"probably {format_display_value(self._get_cell('predicted', node))}" if label is None else label

    def _get_cell(self, column: str, node: int) -> DisplayValue:
        value = to_display_value(self.prediction_table[column].iloc[node])
        return NO_LABELS_TEXT if value == "" else value

    def _count_neighbor_labels(self, node: int) -> dict[str, int]:
        if self.data.adjacency is None or not self.data.classes:
            return {}
        labels = self.prediction_table["label"].iloc[self.data.adjacency[[node]].indices]
        if self.data.target.is_multilabel:
            labels = labels.replace("", NO_LABELS_TEXT).str.split(LABEL_SEPARATOR).explode()
        return labels.fillna("unlabelled").value_counts().to_dict()
