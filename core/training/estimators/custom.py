"""Training of a custom torch module."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from torch import Tensor, nn

from core import custom_code
from core.errors import InputError
from core.graph.operators import Graph
from core.models.custom import CustomModel, load_module_factory
from core.models.registry import CUSTOM, get_model_entry
from core.settings.training import Settings
from core.settings.traits import Trait
from core.training.devices import to_out_of_memory_error
from core.training.estimators.base import Arrays, EstimatorInputs
from core.training.estimators.gradient import GradientEstimator


def validate_custom_models(runs: Iterable[Settings]) -> None:
    """Check the custom models of `runs` before any starts, so that the user is asked once and errors come early."""
    custom_runs = [settings for settings in runs if get_model_entry(settings).has_trait(Trait.PARAMETERS)]
    custom_code.check_allowed(settings.model for settings in custom_runs)
    for settings in custom_runs:
        load_module_factory(settings)


class CustomModuleEstimator(GradientEstimator):
    """Trains a user-supplied module by gradient descent."""

    def __init__(self, inputs: EstimatorInputs) -> None:
        super().__init__(inputs)
        self.is_rowwise = not (self.model.uses_graph or (self.model.accepts_edge_index and self.graph))
        self.compute_outputs()  # initialises lazy layers, and rejects an incompatible module

    def build_model(self) -> nn.Module:
        if self.settings.module is None and self.settings.model == CUSTOM:
            raise InputError("This run trained a script's own module. Load its `weights` into that module.", "model")
        return CustomModel(
            self.x.shape[1],
            self.objective.accepted_output_counts[-1],
            self.settings,
            reset_weights=self.seed != self.settings.seed,
        )

    def forward(self, x: Any, graph: Graph | None) -> Tensor:
        outputs = self.model(x, graph)
        if outputs.shape[1] not in self.objective.accepted_output_counts:
            expected_count = self.objective.accepted_output_counts[-1]
            raise InputError(
                f"The module returns {outputs.shape[1]} outputs per row, and this task needs {expected_count}.", "model"
            )
        return self.objective.standardize_outputs(outputs)

    def load_weights(self, weights: Arrays) -> None:
        with self._translate_load_errors():
            super().load_weights(weights)

    def restore_checkpoint(self, checkpoint: Arrays) -> None:
        with self._translate_load_errors():
            super().restore_checkpoint(checkpoint)

    @contextmanager
    def _translate_load_errors(self) -> Iterator[None]:
        try:
            yield
        except (KeyError, RuntimeError) as error:
            if to_out_of_memory_error(error, self.device):
                raise
            message = f"The stored weights do not fit {self.settings.model}, whose code has changed. Train it again."
            raise InputError(message, "model") from error

    @property
    def trained_model(self) -> nn.Module:
        return self.model.module.eval()
