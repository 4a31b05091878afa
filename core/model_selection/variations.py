"""Local hyperparameter search: perturb the settings of a well-performing run."""

import random
from collections.abc import Callable, Collection
from typing import Any

from core.config.resolution import list_applicable_settings
from core.settings.declarations import format_value
from core.settings.training import Settings

Perturbation = Callable[[Any], list[Any]]  # maps a setting's value to the alternatives to try


def _make_scale_perturbation(*factors: float, max_value: float = 1e9, min_value: float = 0) -> Perturbation:
    def scale_value(value: float) -> list[float]:
        scaled_values = (min(max(value * factor, min_value), max_value) for factor in factors)
        return [
            round(scaled_value) if isinstance(value, int) else float(f"{scaled_value:.2g}")
            for scaled_value in scaled_values
        ]

    return scale_value


def _shift_dropout_rate(rate: float) -> list[float]:
    return [round(min(max(rate + step, 0), 0.8), 2) for step in (-0.2, 0.2)]


def _list_width_variations(widths: tuple[int, ...]) -> list[tuple[int, ...]]:
    deeper_widths = widths + widths[-1:] * max(1, len(widths) // 2)
    return [tuple(min(2 * width, 256) for width in widths), deeper_widths[:16], widths[:-1] or widths]


PERTURBATIONS: dict[str, Perturbation] = {
    "hidden": _list_width_variations,
    "lr": _make_scale_perturbation(0.5, 2),
    "weight_decay": lambda decay: _make_scale_perturbation(0.25, 4)(decay) if decay else [1e-4],
    "dropout": _shift_dropout_rate,
    "input_dropout": _shift_dropout_rate,
    "shown_labels": lambda fraction: [0.0, 0.75] if fraction else [0.5],
    "averaging": lambda span: [span or 0.95],
    "hops": _make_scale_perturbation(0.5, 1.5, min_value=1, max_value=16),
    "teleport": _make_scale_perturbation(0.5, 2, max_value=0.9),
    "consistency": _make_scale_perturbation(0.6, 1.5),
    "penalty": _make_scale_perturbation(0.2, 5),
    "leaves": _make_scale_perturbation(0.33, 2, min_value=3, max_value=256),
    "leaf_rows": _make_scale_perturbation(0.4, 3, min_value=2),
    "column_share": _make_scale_perturbation(0.4, 2, min_value=0.03, max_value=1),
}


def sample_variation(settings: Settings, fixed_names: Collection[str], rng: random.Random) -> dict[str, Any]:
    """Sample new values for up to two of `settings`, excluding `fixed_names`."""
    alternatives = {
        name: [value for value in PERTURBATIONS[name](getattr(settings, name)) if value != getattr(settings, name)]
        for name in list_applicable_settings(settings)
        if name in PERTURBATIONS and name not in fixed_names
    }
    names = [name for name, values in alternatives.items() if values]
    return {name: rng.choice(alternatives[name]) for name in rng.sample(names, min(2, len(names)))}


def describe_variation(settings: Settings, base_settings: Settings) -> str:
    """Format the values in `settings` that differ from `base_settings`, for a run name."""

    def format_compactly(value: Any) -> str:
        return f"{len(value)}x{value[0]}" if isinstance(value, tuple) and len(value) > 2 else format_value(value)

    changed_names = [
        name for name in (*PERTURBATIONS, "epochs") if getattr(settings, name) != getattr(base_settings, name)
    ]
    return " ".join(f"{name}={format_compactly(getattr(settings, name))}" for name in changed_names)
