"""Training of convex models to their optimum, by L-BFGS."""

import torch
from torch import Tensor

from core.training.estimators.network import ModuleEstimator


class LbfgsEstimator(ModuleEstimator):
    """L-BFGS on scikit-learn's objective: the summed loss plus penalty/2 |W|², with an unpenalised bias."""

    uses_last_epoch = True
    HISTORY_SIZE = 10
    GRADIENT_TOLERANCE = 1e-5

    def prepare_training(self) -> None:
        self.training_x = self.select_input_rows(self.rows)
        self.decay = (
            self.build_parameter_mask(lambda _, parameter: parameter.ndim > 1) * self.settings.penalty / len(self.rows)
        )
        self.optimizer_state = {
            name: self.flat_parameters.new_zeros(self.HISTORY_SIZE, len(self.flat_parameters))
            for name in ("moves", "changes")
        }
        self.closure = self.trace_step(self._compute_loss_and_gradient)

    def _compute_loss_and_gradient(self) -> tuple[Tensor, Tensor]:
        with torch.enable_grad():
            loss = self.compute_loss(self.forward(self.training_x, self.graph).double(), self.rows)
            grad = self.compute_gradient(loss)
        penalty_gradient = self.decay * self.flat_parameters
        return loss.detach() + penalty_gradient.double() @ self.flat_parameters.double() / 2, grad + penalty_gradient

    def _compute_direction(self, grad: Tensor) -> Tensor:
        """Apply the two-loop recursion (Nocedal and Wright, algorithm 7.4) to `grad`. The newest pair comes first."""
        pairs = [(s, y, sy) for s, y in zip(*self.optimizer_state.values(), strict=True) if (sy := float(s @ y)) > 0]
        direction, alphas = -grad, []
        for parameter_delta, gradient_delta, curvature in pairs:
            alphas.append(float(parameter_delta @ direction) / curvature)
            direction.sub_(gradient_delta, alpha=alphas[-1])
        direction *= pairs[0][2] / pairs[0][1].square().sum() if pairs else 1 / grad.norm().clamp_min(1)
        for (parameter_delta, gradient_delta, curvature), alpha in zip(reversed(pairs), reversed(alphas), strict=True):
            direction.add_(parameter_delta, alpha=alpha - float(gradient_delta @ direction) / curvature)
        return direction

    def train_epoch(self, epoch: int) -> bool:
        loss, grad = (tensor.clone() for tensor in self.closure())
        initial_parameters, direction = self.flat_parameters.clone(), self._compute_direction(grad)
        for _ in range(40):
            self.flat_parameters.copy_(initial_parameters + direction)
            new_loss, new_grad = self.closure()
            if new_loss < loss + 1e-4 * (grad @ direction):
                break
            direction /= 2
        else:  # no step size reduces the loss at this precision
            self.flat_parameters.copy_(initial_parameters)
            return True
        for history, newest in zip(self.optimizer_state.values(), (direction, new_grad - grad), strict=True):
            history.copy_(torch.cat([newest[None], history[:-1]]))
        return bool(new_grad.abs().max() < self.GRADIENT_TOLERANCE)
