"""Gradient descent on sampled neighbourhoods. The data stays on the host, and the device holds one batch."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from core import progress
from core.features.label_inputs import mask_labels
from core.graph.operators import Graph
from core.graph.sparse import Features
from core.training.devices import CPU
from core.training.estimators.base import EstimatorInputs
from core.training.estimators.gradient import GradientEstimator
from core.training.sampling.layerwise import LayerwiseInference
from core.training.sampling.neighborhood import LayerGraph, Operators, SampledNeighborhood

# Called with each layer and its input, whose leading rows are the requested ones.
LayerHook = Callable[[nn.Module, Features], None]


class SampledEstimator(GradientEstimator):
    """Trains with neighbour sampling, and predicts layer by layer."""

    def __init__(self, inputs: EstimatorInputs) -> None:
        super().__init__(inputs)
        self.data_device = CPU
        self.layers = [*self.model.hidden, self.model.output]
        self.hop_count = sum(bool(layer.operators) for layer in self.layers)
        self._output_cache: tuple[list[Tensor], Tensor] | None = None  # the last evaluated weights, and their outputs

    def get_operators(self, graph: Graph | None) -> Operators:
        """Return the operators of `graph` that the layers use, as SciPy matrices by name."""
        return {name: getattr(graph, name).scipy for name in self.layers[0].operators}

    def get_graph_for_rows(self, rows: np.ndarray) -> Graph | None:
        return self.graph

    def _run_steps(self, epoch: int) -> None:
        self.lr = self.settings.get_lr(epoch)
        self.model.train()
        rng = np.random.default_rng(int(torch.randint(2**62, ())))  # depends only on the seed and the epoch
        operators, fanouts = self.get_operators(self.graph), self.settings.get_fanouts(self.hop_count)
        rows = rng.permutation(self.rows.numpy())
        for batch in progress.iter_with_progress(np.array_split(rows, math.ceil(len(rows) / self.batch_size))):
            self._train_batch(torch.from_numpy(batch), SampledNeighborhood.from_rows(operators, batch, fanouts, rng))

    def _train_batch(self, rows: Tensor, neighborhood: SampledNeighborhood) -> None:
        x, sample_weights = self.select_input_rows(torch.from_numpy(neighborhood.nodes)).to(self.device), None
        if self.label_column_count:
            x, sample_weights = mask_labels(x, self.label_column_count, self.settings.shown_labels)
            sample_weights = sample_weights[: len(rows)]
        hops = (LayerGraph(operators, self.device) for operators in neighborhood.hops)
        with torch.enable_grad():
            outputs = self.model.apply_layers(x, lambda layer, h: layer(h, next(hops) if layer.operators else None))
            grad = self.compute_gradient(self.compute_loss(outputs, rows, sample_weights))
        self._update_parameters(grad)

    def predict_rows(
        self, rows: np.ndarray, x: Any, graph: Graph | None, layer_hook: LayerHook | None = None
    ) -> Tensor:
        """Return the outputs of `rows` from their full neighbourhoods: inference never samples."""
        max_width = max(self.model.get_hidden_widths(self.settings), default=self.objective.output_count)
        inference = LayerwiseInference(
            self.get_operators(graph), self.hop_count, rows, x.shape[0], max_width, self.device
        )

        def apply_layer(layer: nn.Module, h: Features) -> Tensor:
            if layer_hook:
                layer_hook(layer, h)
            return inference.apply_layer(layer, h, is_last=layer is self.model.output)

        self.model.eval()
        with torch.no_grad():
            return self.model.apply_layers(x, apply_layer)

    def predict_outputs(self, x: Any, graph: Graph | None) -> Tensor:
        return self.predict_rows(np.arange(x.shape[0]), x, graph)

    def create_evaluator[T](self, compute_statistics: Callable[[Tensor], T], rows: np.ndarray) -> Callable[[], T]:
        self.evaluation_rows = rows
        return lambda: compute_statistics(self.get_evaluation_outputs())

    def get_evaluation_outputs(self) -> Tensor:
        """Return outputs that are valid on `evaluation_rows` and zero elsewhere.

        They are cached for frames to reuse.
        """
        if self._output_cache is None or not all(map(torch.equal, self._output_cache[0], self.current_tensors)):
            outputs = torch.zeros(self.x.shape[0], self.objective.output_count)
            outputs[self.evaluation_rows] = self.predict_rows(self.evaluation_rows, self.x, self.graph)
            self._output_cache = [tensor.clone() for tensor in self.current_tensors], outputs
        return self._output_cache[1]
