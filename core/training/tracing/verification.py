"""Verifies a trace against the eager step, on an input other than the recorded one.

A trace misses anything computed in numpy or with Python numbers, and it relies on private torch APIs. On
any failure, the eager step is used.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

PERTURBATION_SCALE = 0.05
RELATIVE_TOLERANCE = 2e-3  # relative to the change that a step makes


def _to_tensor_list(value: Any) -> list[Tensor]:
    return [value] if isinstance(value, Tensor) else list(value or ())


def _is_equivalent[T](step: Callable[[], T], replay: Callable[[], T], state: Sequence[Tensor]) -> bool:
    """Compare `replay` with `step` on a perturbed `state`, the mutable tensors that they read, then restore it."""
    original, generator = [tensor.clone() for tensor in state], torch.Generator().manual_seed(0)
    perturbed = [
        tensor
        + PERTURBATION_SCALE
        * torch.rand(tensor.shape, generator=generator)
        * tensor.square().mean().sqrt().clamp_min(0.1)
        if tensor.is_floating_point()
        else tensor.flatten().roll(1).view_as(tensor)
        for tensor in original
    ]

    def measure_effects(function: Callable[[], T]) -> list[Tensor]:
        for tensor, values in zip(state, perturbed, strict=True):
            tensor.copy_(values)
        with torch.random.fork_rng(devices=[]):
            results = [result.double().clone() for result in _to_tensor_list(function())]
        return [*results, *(tensor.double() - before for tensor, before in zip(state, perturbed, strict=True))]

    try:
        pairs = zip(measure_effects(step), measure_effects(replay), strict=True)
        return all((traced - eager).norm() <= RELATIVE_TOLERANCE * eager.norm() + 1e-6 for eager, traced in pairs)
    finally:
        for tensor, values in zip(state, original, strict=True):
            tensor.copy_(values)


def try_tracing[T](step: Callable[[], T], mutable_tensors: Sequence[Tensor]) -> Callable[[], T]:
    """Return a verified trace of `step`, or `step` itself. `mutable_tensors` are modified between calls."""
    try:
        from core.training.tracing.recorder import record_step

        replay, state = record_step(step, mutable_tensors)
        return replay if _is_equivalent(step, replay, state) else step
    except Exception:  # an error in `step` itself is raised again when it is called
        return step
