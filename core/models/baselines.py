"""Models without trainable weights. They learn from the training labels in `update_state`, not by gradients."""

import torch
from torch import Tensor, nn

from core.graph.operators import Graph
from core.graph.sparse import Features
from core.settings.training import Settings


def _to_logits(proportions: Tensor) -> Tensor:
    """Return logits whose softmax is proportional to `proportions`; a single logit for two classes."""
    logits = proportions.log()
    return logits[:, 1:] - logits[:, :1] if proportions.shape[1] == 2 else logits - logits.mean(1, keepdim=True)


class MajorityClassifier(nn.Module):
    """Predicts the class frequencies of the training rows for every row."""

    counts: Tensor

    def __init__(self, in_channels: int, out_channels: int, settings: Settings) -> None:
        super().__init__()
        self.register_buffer("counts", torch.ones(1, max(out_channels, 2)))

    def set_training_labels(self, row_count: int, train_rows: Tensor, targets: Tensor) -> None:
        """Store the `targets` of `train_rows`, out of `row_count` rows in total."""
        self.counts.copy_(torch.bincount(targets[:, 0].long(), minlength=self.counts.shape[1]) + 0.5)

    def update_state(self, graph: Graph) -> bool:
        """Run one epoch on `graph`, and return whether the model has converged."""
        return True

    def forward(self, x: Features, graph: Graph) -> Tensor:
        return _to_logits(self.counts).repeat(x.shape[0], 1)


class LabelPropagation(MajorityClassifier):
    """Zhou et al. (2004): F <- (1 - t) D^-1/2 A D^-1/2 F + t Y, from F = Y, the one-hot training labels.

    One epoch is one hop. A node that no label has reached gets the training class frequencies.
    """

    spread: Tensor

    def __init__(self, in_channels: int, out_channels: int, settings: Settings) -> None:
        super().__init__(in_channels, out_channels, settings)
        self.teleport = settings.teleport

    def set_training_labels(self, row_count: int, train_rows: Tensor, targets: Tensor) -> None:
        super().set_training_labels(row_count, train_rows, targets)
        self.initial_labels = self.counts.new_zeros(row_count, self.counts.shape[1])
        self.initial_labels[train_rows, targets[:, 0].long()] = 1
        self.register_buffer("spread", self.initial_labels.clone())

    def update_state(self, graph: Graph) -> bool:
        self.spread.copy_(torch.lerp(graph.normalized @ self.spread, self.initial_labels, self.teleport))
        return False

    def forward(self, x: Features, graph: Graph) -> Tensor:
        proportions = self.spread / self.spread.sum(1, keepdim=True).clamp_min(1e-30)
        return _to_logits(proportions + 1e-4 * self.counts / self.counts.sum())


class MeanRegressor(MajorityClassifier):
    """Predicts the mean of the training targets: a number, or each label's frequency. Its output is zero."""

    def __init__(self, in_channels: int, out_channels: int, settings: Settings) -> None:
        super().__init__(in_channels, out_channels, settings)
        self.out_channels = out_channels

    def set_training_labels(self, row_count: int, train_rows: Tensor, targets: Tensor) -> None:
        pass

    def forward(self, x: Features, graph: Graph) -> Tensor:
        return self.counts.new_zeros(x.shape[0], self.out_channels)


class ValuePropagation(LabelPropagation):
    """Label propagation for regression: propagates each target with a unit weight, and predicts their ratio.

    The ratio is a weighted mean in which nearer training nodes count more.
    """

    def set_training_labels(self, row_count: int, train_rows: Tensor, targets: Tensor) -> None:
        self.initial_labels = targets.new_zeros(row_count, targets.shape[1] + 1)
        self.initial_labels[train_rows] = torch.cat([targets, torch.ones_like(targets[:, :1])], dim=1)
        self.register_buffer("spread", self.initial_labels.clone())

    def forward(self, x: Features, graph: Graph) -> Tensor:
        return self.spread[:, :-1] / self.spread[:, -1:].clamp_min(1e-30)


class MultilabelPropagation(ValuePropagation):
    """Value propagation of each label's indicator. A node that no label has reached gets the label frequencies."""

    frequencies: Tensor

    def set_training_labels(self, row_count: int, train_rows: Tensor, targets: Tensor) -> None:
        super().set_training_labels(row_count, train_rows, targets)
        self.register_buffer("frequencies", (targets.sum(0, keepdim=True) + 0.5) / (len(targets) + 1))

    def forward(self, x: Features, graph: Graph) -> Tensor:
        means = torch.where(self.spread[:, -1:] > 0, super().forward(x, graph), self.frequencies)
        return means.lerp(self.frequencies, 1e-3).logit(1e-7) - self.frequencies.logit()
