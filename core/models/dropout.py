"""Fast dropout. The standard implementation would dominate the time of an epoch on sparse features."""

from typing import Any

import torch
from torch import Tensor, nn

from core.graph.sparse import SparseMatrix

ACTIVATIONS = {"relu": torch.relu_, "sigmoid": torch.sigmoid_, "tanh": torch.tanh_, "elu": nn.functional.elu_}
BLOCK_ELEMENT_COUNT = 2**18  # small enough for the mask to stay in the CPU cache


def _sample_mask(template: Tensor, rate: float) -> Tensor:
    # Random number generation dominates the cost, so each 64-bit sample is split into four 16-bit samples.
    count = template.numel()
    random_bits = torch.empty((count + 3) // 4, dtype=torch.int64, device=template.device).random_(-(2**63), None)
    mask = random_bits.view(torch.int16)[:count].view(template.shape).float()
    return mask.ge_(round(rate * 2**16) - 2**15).mul_(1 / (1 - rate))


class Dropout(nn.Module):
    """Dropout that samples only for the stored values of a sparse matrix; with `per_row`, it drops entire rows."""

    def __init__(self, rate: float, per_row: bool = False) -> None:
        super().__init__()
        self.rate = rate
        self.per_row = per_row

    def forward(self, h: Any) -> Any:
        if not (self.training and self.rate):
            return h
        if isinstance(h, SparseMatrix):
            return h.replace_values(self.forward(h.values))
        return h * _sample_mask(h[:, :1] if self.per_row else h, self.rate)


class ActivationDropout(Dropout):
    """An in-place activation function followed by dropout."""

    def __init__(self, name: str, rate: float) -> None:
        super().__init__(rate)
        self.name = name

    def forward(self, h: Tensor) -> Tensor:
        if self.name == "relu" and self.training and self.rate:
            return _FusedReLUDropout.apply(h, self.rate)
        return super().forward(ACTIVATIONS[self.name](h))


class _FusedReLUDropout(torch.autograd.Function):
    """In-place ReLU and dropout. Dropped and inactive units are both zero, so the backward pass needs no mask."""

    @staticmethod
    def forward(ctx: Any, h: Tensor, rate: float) -> Tensor:
        for block in h.detach().split(max(1, BLOCK_ELEMENT_COUNT // h.shape[1]) if h.is_cpu else len(h)):
            block.relu_().mul_(_sample_mask(block, rate))
        ctx.mark_dirty(h)
        ctx.save_for_backward(h)
        ctx.rate = rate
        return h

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        # Not in place: the backward pass of a sum passes the same gradient tensor to all its terms.
        grad = torch.ops.aten.threshold_backward(grad, ctx.saved_tensors[0], 0)
        return grad.mul_(1 / (1 - ctx.rate)), None
