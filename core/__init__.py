"""Machine learning on graphs, without a user interface: `load`, `train`, `stream`, `compare`, `sweep`, ...

These names are imported lazily, so importing `core` is fast and does not import torch.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

from core.errors import GraphlearnError, InputError, RunError

# Idle OpenMP threads busy-wait by default, which makes training several times slower when another job shares the CPU.
# The OpenMP runtime reads this variable when torch loads it.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

if TYPE_CHECKING:
    from core.api import Ranking, Result, compare, eigenmap, load_model, open_run, resume, stream, suggest, sweep, train
    from core.data.dataset import Dataset
    from core.datasets.loader import load

__all__ = [
    "Dataset",
    "GraphlearnError",
    "InputError",
    "Ranking",
    "Result",
    "RunError",
    "compare",
    "eigenmap",
    "load",
    "load_model",
    "open_run",
    "resume",
    "stream",
    "suggest",
    "sweep",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'core' has no attribute {name!r}")
    return getattr(importlib.import_module("core.datasets.loader" if name in ("load", "Dataset") else "core.api"), name)
