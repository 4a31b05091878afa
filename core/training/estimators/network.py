"""The base class of estimators for torch modules."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from core.graph.operators import Graph
from core.graph.sparse import select_rows
from core.models.registry import get_model_entry
from core.settings.traits import Trait
from core.tasks.levels.base import TrainingSet
from core.training.estimators.base import Arrays, Estimator, EstimatorInputs
from core.training.tracing.verification import try_tracing


class ModuleEstimator(Estimator):
    """Trains a torch module. Its parameters are views of one flat vector, so an update or copy is one operation."""

    def __init__(self, inputs: EstimatorInputs) -> None:
        super().__init__(inputs)
        self.entry = get_model_entry(self.settings)
        self.is_rowwise = not (self.level.rows_are_nodes and self.entry.has_trait(Trait.GRAPH))
        self.model: Any = self.build_model().to(self.device)

    def build_model(self) -> nn.Module:
        """Create the untrained module."""
        model = self.level.build_network(
            self.entry.load_class(), self.x.shape[1], self.objective.output_count, self.settings
        )
        for name, parameter in model.named_parameters():
            if name.startswith("output."):
                parameter.data = self.objective.permute_output_weights(parameter.data)
        return model

    def start_training(self, training_set: TrainingSet) -> None:
        self.rows = torch.from_numpy(training_set.rows).to(self.data_device)
        training_targets = self.objective.encode_targets(training_set.y_true).to(self.data_device)
        self.targets = training_targets.new_zeros(self.x.shape[0], training_targets.shape[1])
        self.targets.index_copy_(0, self.rows, training_targets)
        self.named_parameters = {
            name: trainable for name, trainable in self.model.named_parameters() if trainable.requires_grad
        }
        self.parameters = list(self.named_parameters.values())
        self.flat_parameters = torch.cat(
            [torch.empty(0, device=self.device), *(trainable.detach().flatten() for trainable in self.parameters)]
        )
        for parameter, values in zip(self.parameters, self.split_by_parameter(self.flat_parameters), strict=True):
            parameter.data = values.view_as(parameter)
        self.optimizer_state: dict[str, Tensor] = {}  # checkpointed along with the weights
        self.prepare_training()
        self.best_tensors = [tensor.clone() for tensor in self.current_tensors]

    def prepare_training(self) -> None:
        """Initialise the state that `train_epoch` needs."""

    def forward(self, x: Any, graph: Graph | None) -> Tensor:
        return self.model(x, graph)

    def predict_outputs(self, x: Any, graph: Graph | None) -> Tensor:
        self.model.eval()
        with torch.no_grad():
            return self.forward(x, graph)

    def get_graph_for_rows(self, rows: np.ndarray) -> Graph | None:
        """Return the graph for a forward pass whose output is read only on `rows`."""
        return self.graph.select_output_rows(rows) if self.graph and self.level.rows_are_nodes else self.graph

    def create_evaluator[T](self, compute_statistics: Callable[[Tensor], T], rows: np.ndarray) -> Callable[[], T]:
        graph = self.get_graph_for_rows(rows)
        return self.trace_step(lambda: compute_statistics(self.predict_outputs(self.x, graph)))

    @property
    def current_tensors(self) -> list[Tensor]:
        return [self.flat_parameters, *self.model.buffers()]

    def save_best_weights(self) -> None:
        _copy_tensors(self.best_tensors, self.current_tensors)

    @contextmanager
    def use_best_weights(self) -> Iterator[None]:
        saved_tensors = [tensor.clone() for tensor in self.current_tensors]
        _copy_tensors(self.current_tensors, self.best_tensors)
        try:
            yield
        finally:
            _copy_tensors(self.current_tensors, saved_tensors)

    def get_weights(self) -> Arrays:
        return {name: tensor.cpu().numpy().copy() for name, tensor in self.model.state_dict().items()}

    def load_weights(self, weights: Arrays) -> None:
        self.model.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})

    def _collect_checkpoint_tensors(self) -> dict[str, Tensor]:
        tensors = {f"optimizer.{name}": tensor for name, tensor in self.optimizer_state.items()}
        for index, (current, best) in enumerate(zip(self.current_tensors, self.best_tensors, strict=True)):
            tensors |= {f"latest.{index}": current, f"best.{index}": best}
        return tensors

    def create_checkpoint(self) -> Arrays:
        return {name: tensor.cpu().numpy() for name, tensor in self._collect_checkpoint_tensors().items()}

    def restore_checkpoint(self, checkpoint: Arrays) -> None:
        for name, tensor in self._collect_checkpoint_tensors().items():
            tensor.copy_(torch.tensor(checkpoint[name]).view_as(tensor))

    @property
    def trained_model(self) -> nn.Module:
        return self.model.eval()

    def split_by_parameter(self, flat_vector: Tensor) -> tuple[Tensor, ...]:
        """Split `flat_vector` into one view per parameter."""
        return flat_vector.split([parameter.numel() for parameter in self.parameters]) if self.parameters else ()

    def build_parameter_mask(self, predicate: Callable[[str, nn.Parameter], bool]) -> Tensor:
        """Return a flat vector that is 1 for the parameters where `predicate(name, parameter)` holds, otherwise 0."""
        mask = torch.zeros_like(self.flat_parameters)
        for (name, parameter), segment in zip(
            self.named_parameters.items(), self.split_by_parameter(mask), strict=True
        ):
            segment.fill_(predicate(name, parameter))
        return mask

    def select_input_rows(self, rows: Tensor) -> Any:
        return select_rows(self.x, rows)

    def compute_loss(self, outputs: Tensor, rows: Tensor, sample_weights: Tensor | None = None) -> Tensor:
        """Compute the mean loss. `outputs` and `sample_weights` have one row for each of `rows`."""
        losses = self.objective.compute_losses(outputs, self.targets.index_select(0, rows).to(self.device))
        return losses.mean() if sample_weights is None else (losses * sample_weights).sum() / sample_weights.sum()

    def compute_gradient(self, loss: Tensor) -> Tensor:
        """Compute the gradient of `loss` with respect to the parameters, as a flat vector."""
        grads = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        return torch.cat([grad.flatten() for grad in grads])

    def trace_step[T](self, step: Callable[[], T], *mutable_tensors: Tensor) -> Callable[[], T]:
        """Return a trace of `step` if the model allows it and runs on one CPU thread, otherwise `step`.

        With several threads, arithmetic outweighs the overhead that tracing removes.
        """
        if self.entry.has_trait(Trait.TRACEABLE) and self.device.type == "cpu" and torch.get_num_threads() == 1:
            return try_tracing(step, [*self.current_tensors, *mutable_tensors])
        return step


def _copy_tensors(targets: Sequence[Tensor], sources: Sequence[Tensor]) -> None:
    for target, source in zip(targets, sources, strict=True):
        target.copy_(source)
