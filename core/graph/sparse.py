"""A differentiable sparse-dense matrix product, and the optimisations that make the models fast."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from core import progress
from core.graph.pattern import SparsityPattern

TALL_ROW_COUNT, NARROW_COLUMN_COUNT = 50_000, 16


@dataclass(eq=False)
class SparseMatrix:
    """A CSR matrix whose product with a dense tensor supports gradients for both operands."""

    pattern: SparsityPattern
    values: Tensor
    symmetric: bool = False

    @classmethod
    def from_scipy(cls, matrix: sparse.sparray, device: torch.device, symmetric: bool = False) -> "SparseMatrix":
        """Convert `matrix` to float32 on `device`. `symmetric` declares that it equals its transpose."""
        csr = sparse.csr_array(matrix, dtype=np.float32)
        return cls(SparsityPattern.from_scipy(csr, device), torch.from_numpy(csr.data).to(device), symmetric)

    @property
    def shape(self) -> tuple[int, int]:
        return self.pattern.shape

    @cached_property
    def T(self) -> "SparseMatrix":
        if self.symmetric:
            return SparseMatrix(self.pattern, self.values, symmetric=True)
        pattern, order = self.pattern.transposed
        return SparseMatrix(pattern, self.values.detach().index_select(0, order))

    @cached_property
    def scipy(self) -> sparse.csr_array:
        return self.pattern.to_scipy(self.values.detach().cpu().numpy())

    def replace_values(self, values: Tensor) -> "SparseMatrix":
        """Return a matrix with the same pattern and these `values`."""
        return SparseMatrix(self.pattern, values)

    def __getitem__(self, rows: Tensor) -> "SparseMatrix":
        return SparseMatrix(*self.pattern.select_rows(self.values, rows))

    def to(self, device: torch.device) -> "SparseMatrix":
        """Return this matrix on `device`."""
        return self if device == self.values.device else SparseMatrix.from_scipy(self.scipy, device)

    def __matmul__(self, dense: Tensor) -> Tensor:
        progress.check_cancelled()  # on a large graph, checking once per epoch is too slow
        if torch.is_grad_enabled() and (dense.requires_grad or self.values.requires_grad):
            return _SparseProduct.apply(self, self.values, dense)
        return self.pattern.multiply_dense(self.values.detach(), dense.detach().contiguous())


class _SparseProduct(torch.autograd.Function):
    """Sparse-dense product that computes the transpose once per pattern; torch does so in every backward pass."""

    @staticmethod
    def forward(ctx: Any, matrix: SparseMatrix, values: Tensor, dense: Tensor) -> Tensor:
        ctx.matrix = matrix
        if values.requires_grad:
            ctx.save_for_backward(dense)
        return matrix.pattern.multiply_dense(values.detach(), dense.detach().contiguous())

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor | None, Tensor | None]:
        _, needs_value_grad, needs_dense_grad = ctx.needs_input_grad
        pattern, grad, value_grad = ctx.matrix.pattern, grad.contiguous(), None
        if needs_value_grad:
            dense = ctx.saved_tensors[0].detach().contiguous()
            value_grad = pattern.compute_sampled_product(grad, dense)
        return None, value_grad, ctx.matrix.T @ grad if needs_dense_grad else None


type Features = Tensor | SparseMatrix
_product_cache = WeakIdKeyDictionary()  # live constant input -> operator -> product


def to_constant_features(matrix: np.ndarray | sparse.sparray, device: torch.device) -> Features:
    """Convert `matrix` to an immutable input on `device`, so that `multiply_chain` may cache its products."""
    if not isinstance(matrix, np.ndarray):
        return SparseMatrix.from_scipy(matrix, device)
    tensor = torch.from_numpy(np.require(matrix, np.float32, ["C", "W"])).to(device)
    _product_cache[tensor] = {}
    return tensor


def select_rows(h: Features, rows: Tensor) -> Features:
    """Return `rows` of the dense or sparse `h`."""
    return h.index_select(0, rows) if isinstance(h, Tensor) else h[rows]


def take_first_rows(h: Any, row_count: int) -> Any:
    """Return the first `row_count` rows of `h`: a mini-batch layer's output nodes, or all rows in a full batch."""
    if row_count == h.shape[0]:
        return h
    return h[:row_count] if isinstance(h, Tensor) else h[torch.arange(row_count, device=h.values.device)]


def multiply_chain(a: SparseMatrix, h: Features, w: Tensor) -> Tensor:
    """Compute A H W in the cheaper order. For a constant `h` not much wider than the output, A H is cached."""
    input_width, output_width = w.shape
    if isinstance(h, SparseMatrix):
        return a @ (h @ w)
    if len(h) > TALL_ROW_COUNT and output_width <= NARROW_COLUMN_COUNT:
        w = w.T.contiguous().T  # column-major, for which torch's BLAS computes the gradient up to ten times as fast
    if (cached_products := _product_cache.get(h)) is not None and input_width <= 16 * output_width:
        if a not in cached_products:
            cached_products[a] = a @ h
        return cached_products[a] @ w
    row_count, column_count = a.shape
    return (a @ h) @ w if row_count * input_width < column_count * output_width else a @ (h @ w)
