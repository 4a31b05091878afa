"""Training by gradient descent."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

from core import progress
from core.features.label_inputs import mask_labels
from core.graph.sparse import SparseMatrix
from core.training.estimators.network import ModuleEstimator


class GradientEstimator(ModuleEstimator):
    """SGD or Adam, with stochastic, mini-batch or full-batch steps."""

    CONSISTENCY_RAMP_EPOCHS = 150

    def prepare_training(self) -> None:
        settings = self.settings
        # The consistency loss covers all nodes. It must not cover held-out pairs, half of which are held-out edges.
        needs_all_rows = bool(settings.consistency) and self.level.rows_are_nodes
        self.slices_input = self.is_rowwise and not needs_all_rows  # whether a step receives only its batch's rows
        self.training_graph = self.graph if needs_all_rows else self.get_graph_for_rows(self.rows.cpu().numpy())
        self.batch_size = min(settings.batch_size or len(self.rows), len(self.rows))
        first_layer_prefix = next(iter(self.named_parameters), "").rpartition(".")[0] + "."
        self.decay = self.build_parameter_mask(
            lambda name, _: settings.decay_layers == "all" or name.startswith(first_layer_prefix)
        )
        self.decay *= settings.weight_decay
        if settings.optimizer == "adam":
            self.optimizer_state = {name: torch.zeros_like(self.flat_parameters) for name in ("mean", "square")}
            self.optimizer_state["steps"] = self.flat_parameters.new_zeros(())
        if settings.averaging:
            self.optimizer_state["unaveraged"] = self.flat_parameters.clone()
        self.consistency_weight = self.flat_parameters.new_zeros(())
        self.lr = 0.0
        self.step_cache: dict[int, tuple[Tensor, Callable[[], None]]] = {}  # batch size -> (row buffer, step)

    def train_epoch(self, epoch: int) -> bool:
        """With `averaging`, the model holds the moving average between epochs, and steps update a separate copy."""
        if not self.settings.averaging:
            self._run_steps(epoch)
            return False
        averaged_weights = self.flat_parameters.clone()
        self.flat_parameters.copy_(self.optimizer_state["unaveraged"])
        self._run_steps(epoch)
        self.optimizer_state["unaveraged"].copy_(self.flat_parameters)
        # Warm-up discounts the initialisation.
        self.flat_parameters.lerp_(averaged_weights, min(self.settings.averaging, epoch / (epoch + 9)))
        return False

    def _run_steps(self, epoch: int) -> None:
        if self.settings.consistency:
            # Ramp up: before the labels have been fitted, the consistency loss is minimised by predicting one class.
            self.consistency_weight.fill_(self.settings.consistency * min(1, epoch / self.CONSISTENCY_RAMP_EPOCHS))
        if (lr := self.settings.get_lr(epoch)) != self.lr:
            self.lr, self.step_cache = lr, {}
        if self.batch_size == len(self.rows):
            self._get_step(len(self.rows))[1]()
            return
        for batch in self.rows[torch.randperm(len(self.rows), device=self.rows.device)].split(self.batch_size):
            progress.check_cancelled()
            rows, step = self._get_step(batch.shape[0])
            rows.copy_(batch)
            step()

    def _get_step(self, batch_size: int) -> tuple[Tensor, Callable[[], None]]:
        if batch_size not in self.step_cache:
            rows = self.rows[:batch_size].clone()
            if batch_size == len(self.rows):
                step = self.trace_step(
                    partial(self._train_step, rows, self._get_batch_input(rows)), self.consistency_weight
                )
            elif self.slices_input and isinstance(self.x, SparseMatrix):
                step = partial(self._train_step, rows)  # not traceable: the number of non-zeros varies by batch
            else:
                step = self.trace_step(partial(self._train_step, rows), rows, self.consistency_weight)
            self.step_cache[batch_size] = rows, step
        return self.step_cache[batch_size]

    def get_divergence_advice(self, epoch: int) -> str:
        lr = self.settings.get_lr(epoch)
        return f"Try a smaller lr, such as {min(lr / 10, 0.01):g} in place of {lr:g}"

    def _get_batch_input(self, rows: Tensor) -> Any:
        return self.select_input_rows(rows) if self.slices_input else self.x

    def _train_step(self, rows: Tensor, x: Any = None) -> None:
        settings = self.settings
        self.model.train()
        x = self._get_batch_input(rows) if x is None else x
        sample_weights = None
        if self.label_column_count:
            x, sample_weights = mask_labels(x, self.label_column_count, settings.shown_labels)
            sample_weights = sample_weights.index_select(0, rows)
        with torch.enable_grad():
            passes = [
                self.forward(x, self.training_graph) for _ in range(settings.samples if settings.consistency else 1)
            ]
            losses = [
                self.compute_loss(outputs if self.slices_input else outputs.index_select(0, rows), rows, sample_weights)
                for outputs in passes
            ]
            loss = losses[0]
            if settings.consistency:
                loss = torch.stack(losses).mean() + self.consistency_weight * self.objective.compute_consistency_loss(
                    passes, settings.temperature
                )
            grad = self.compute_gradient(loss)
        self._update_parameters(grad)

    def _update_parameters(self, grad: Tensor) -> None:
        settings = self.settings
        if settings.weight_decay:
            grad += self.decay * self.flat_parameters
        if settings.optimizer == "sgd":
            self.flat_parameters -= grad * self.lr
            return
        # The functional form: constructing a torch.optim.Adam imports torch's compiler, which takes over a second.
        first_moment, second_moment, step_count = ([self.optimizer_state[name]] for name in ("mean", "square", "steps"))
        adam_defaults: dict[str, Any] = {
            "beta1": 0.9,
            "beta2": 0.999,
            "eps": 1e-8,
            "weight_decay": 0,
            "amsgrad": False,
            "maximize": False,
        }
        adam(
            [self.flat_parameters],
            [grad],
            first_moment,
            second_moment,
            [],
            step_count,
            fused=True,
            lr=self.lr,
            **adam_defaults,
        )
