"""Captures the hidden activations of a built-in or custom model, with no support required from the model."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from core.models.heads import InnerProductHead
from core.training.estimators.base import Estimator
from core.training.estimators.sampled import SampledEstimator

HiddenActivations = list[tuple[Tensor, nn.Module]]  # each hidden representation, with the layer that it feeds


def _iter_weight_layers(module: nn.Module) -> Iterator[nn.Module]:
    for child in module.children():
        if isinstance(child, nn.ModuleList | nn.Sequential):
            yield from _iter_weight_layers(child)
        elif any(parameter.ndim > 1 for parameter in child.parameters()):
            yield child


def capture_activations(estimator: Estimator, x: Any = None) -> tuple[Tensor, HiddenActivations]:
    """Return the outputs and hidden activations of `estimator` for all its rows, or for `x` if it is row-wise."""
    if isinstance(estimator, SampledEstimator):
        return _capture_layerwise(estimator, np.arange(estimator.x.shape[0]))
    layer_inputs: list[tuple[Any, nn.Module]] = []
    model = estimator.trained_model
    hooks = [
        layer.register_forward_pre_hook(lambda layer, args: layer_inputs.append((args[0] if args else None, layer)))
        for layer in (_iter_weight_layers(model) if isinstance(model, nn.Module) else ())
    ]
    try:
        outputs = estimator.compute_outputs() if x is None else estimator.predict_outputs(x, estimator.graph)
    finally:
        for hook in hooks:
            hook.remove()
    return outputs, [
        (h, layer) for h, layer in layer_inputs[1:] if isinstance(h, Tensor) and h.shape[:-1] == (len(outputs),)
    ]


def capture_row_activations(estimator: Estimator, rows: np.ndarray) -> tuple[Tensor, HiddenActivations]:
    """Return the outputs for all rows, and the hidden activations for `rows` only, which must be sorted.

    The outputs are valid for `rows` and for the rows that are scored each epoch.
    """
    if isinstance(estimator, SampledEstimator):
        row_outputs, hidden = _capture_layerwise(estimator, rows)
        return estimator.get_evaluation_outputs().index_copy(0, torch.from_numpy(rows), row_outputs), hidden
    outputs, hidden = capture_activations(estimator)
    return outputs, hidden if len(rows) == len(outputs) else [(h[rows], layer) for h, layer in hidden]


def _capture_layerwise(estimator: SampledEstimator, rows: np.ndarray) -> tuple[Tensor, HiddenActivations]:
    hidden: HiddenActivations = []

    def record_layer_input(layer: nn.Module, h: Any) -> None:
        if layer is not estimator.layers[0]:
            hidden.append((h[: len(rows)].to(torch.float32, copy=len(h) > len(rows)), layer))

    return estimator.predict_rows(rows, estimator.x, estimator.graph, record_layer_input), hidden


def extract_embeddings(estimator: Estimator) -> Tensor | None:
    """Return each node's last hidden activation, or its outputs if there is no hidden layer.

    Returns None if `estimator` has no node embeddings.
    """
    if estimator.level.rows_are_nodes:
        outputs, hidden = capture_activations(estimator)
        return hidden[-1][0] if hidden else outputs
    if isinstance(model := estimator.trained_model, InnerProductHead):
        return model.encoder(estimator.x.node_features, estimator.graph).detach()
    return None


def compute_outgoing_weights(layer: nn.Module, unit_count: int) -> Tensor:
    """Return, for each of the `unit_count` inputs of `layer`, its only weight or the L2 norm of its weights."""
    for weight in layer.parameters():
        if weight.ndim == 2 and unit_count in weight.shape:
            # Built-in layers store weights as (inputs, outputs); torch and PyG store (outputs, inputs).
            is_builtin = type(layer).__module__.startswith("core.")
            unit_weights = (
                weight.detach()
                if weight.shape[1] != unit_count or (is_builtin and len(weight) == unit_count)
                else weight.detach().T
            )
            return unit_weights[:, 0].clone() if unit_weights.shape[1] == 1 else unit_weights.norm(dim=1)
    return next(layer.parameters()).new_zeros(unit_count)
