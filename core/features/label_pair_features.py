"""Features of (node, label) pairs, for a model that is shared by all labels."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from core.graph.operators import Graph

MAX_CANDIDATE_COUNT = 16  # labels per node; this bounds the pair count, however many labels there are
HOP_COUNT = 3


@dataclass(frozen=True)
class LabelPairs:
    """The most probable labels of some nodes. Pairs are ordered by node, then as in `labels`."""

    outputs: Tensor  # (nodes, all labels), of the base model
    labels: Tensor  # (nodes, candidates), label indices
    features: Tensor  # (pairs, columns)

    @property
    def logits(self) -> Tensor:
        """The base model's logit for each pair."""
        return self.features[:, 0]

    def apply_corrections(self, corrections: Tensor) -> Tensor:
        """Return `outputs` plus `corrections`, which has one value per pair."""
        return self.outputs.scatter_add(1, self.labels, corrections.view_as(self.labels))


def build_label_pairs(
    graph: Graph, outputs: Tensor, frequencies: np.ndarray, label_columns: np.ndarray, rows: np.ndarray | None = None
) -> LabelPairs:
    """Select and describe the candidate labels of `rows`, by default all nodes of `graph`.

    `outputs` (nodes, labels) are a base model's logits relative to the label `frequencies` (1, labels).
    `label_columns` (nodes, labels + 1) holds the observed indicators followed by 1, or zeros for other nodes.
    """
    selection = slice(None) if rows is None else torch.from_numpy(rows)
    prior, observed = outputs.new_tensor(frequencies), torch.from_numpy(label_columns)
    logits = outputs + prior.logit()
    probabilities, one_hop = logits.sigmoid(), graph.mean @ observed

    def compute_fractions(propagated: Tensor) -> Tensor:
        return propagated[selection, :-1] / propagated[selection, -1:].clamp_min(1e-12)

    candidate_scores = probabilities[selection] + compute_fractions(one_hop) / 2
    labels = candidate_scores.topk(min(MAX_CANDIDATE_COUNT, outputs.shape[1])).indices
    prior_columns = prior.expand(len(labels), -1).gather(1, labels)
    columns = [logits[selection].gather(1, labels), prior_columns]

    def append_columns(values: Tensor) -> None:
        """Append `values`, their ratio to the label's frequency, and their ratio to the node's largest."""
        selected = values.gather(1, labels)
        columns.extend([selected, selected / prior_columns, selected / values.amax(1, keepdim=True).clamp_min(1e-12)])

    append_columns(probabilities[selection])
    append_columns((graph.mean @ probabilities)[selection])
    append_columns(compute_fractions(graph.normalized @ observed))  # discounts hubs
    append_columns(compute_fractions(propagated := one_hop))
    for _ in range(HOP_COUNT - 1):
        append_columns(compute_fractions(propagated := graph.mean @ propagated))
    degrees = outputs.new_tensor(np.diff(graph.adjacency.indptr))
    columns += [values[selection, None].expand_as(labels) for values in (degrees, probabilities.sum(1))]
    return LabelPairs(outputs[selection], labels, torch.stack(columns, dim=2).flatten(0, 1))
