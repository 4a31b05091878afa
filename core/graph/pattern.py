"""CSR sparsity patterns, and their CPU and GPU kernels."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from torch import Tensor


def _build_csr_tensor(offsets: Tensor, columns: Tensor, values: Tensor, width: int) -> Tensor:
    with warnings.catch_warnings(action="ignore"):  # torch warns that CSR support is in beta
        return torch.sparse_csr_tensor(offsets, columns, values, (len(offsets) - 1, width), check_invariants=False)


def _multiply_csr(offsets: Tensor, columns: Tensor, values: Tensor, dense: Tensor) -> Tensor:
    return _build_csr_tensor(offsets, columns, values, len(dense)) @ dense


def _compute_sampled_product(left: Tensor, right: Tensor, offsets: Tensor, columns: Tensor) -> Tensor:
    mask = _build_csr_tensor(offsets, columns, left.new_zeros(len(columns)), len(right))
    return torch.sparse.sampled_addmm(mask, left, right.T, beta=0).values()


# Each is registered as one operation on dense tensors, so that tracing can record it.
_library = torch.library.Library("graphlearn", "DEF")
_library.define("csr_product(Tensor offsets, Tensor columns, Tensor values, Tensor dense) -> Tensor")
_library.impl("csr_product", _multiply_csr, "CompositeExplicitAutograd")
_library.define("sampled_product(Tensor left, Tensor right, Tensor offsets, Tensor columns) -> Tensor")
_library.impl("sampled_product", _compute_sampled_product, "CompositeExplicitAutograd")


@dataclass(eq=False)
class SparsityPattern:
    """The index arrays of a CSR matrix. Matrices that differ only in their values share one pattern."""

    offsets: Tensor
    columns: Tensor
    shape: tuple[int, int]

    @staticmethod
    def from_scipy(matrix: sparse.csr_array, device: torch.device) -> "SparsityPattern":
        """Return the pattern of `matrix` on `device`, in the subclass for that device type."""
        index_dtype = np.int32 if max(matrix.nnz, *matrix.shape) < 2**31 else np.int64
        offsets, columns = (
            torch.from_numpy(indices.astype(index_dtype, copy=False)).to(device)
            for indices in (matrix.indptr, matrix.indices)
        )
        return (SparsityPattern if device.type == "cpu" else GpuSparsityPattern)(offsets, columns, matrix.shape)

    def to_scipy(self, values: np.ndarray) -> sparse.csr_array:
        """Return a SciPy matrix with this pattern and `values`."""
        return sparse.csr_array((values, self.columns.cpu().numpy(), self.offsets.cpu().numpy()), shape=self.shape)

    @cached_property
    def rows(self) -> Tensor:
        """The row index of each stored value."""
        offsets = self.offsets.numpy()
        return torch.from_numpy(np.repeat(np.arange(self.shape[0], dtype=offsets.dtype), np.diff(offsets)))

    @cached_property
    def transposed(self) -> tuple["SparsityPattern", Tensor]:
        """The pattern of the transpose, and the permutation of the values that it requires."""
        transpose = self.to_scipy(np.arange(len(self.columns), dtype=self.offsets.numpy().dtype)).T.tocsr()
        return SparsityPattern.from_scipy(transpose, self.columns.device), torch.from_numpy(transpose.data)

    def select_rows(self, values: Tensor, rows: Tensor) -> tuple["SparsityPattern", Tensor]:
        """Return the pattern and the `values` of `rows`."""
        matrix = self.to_scipy(values.numpy())[rows.numpy()]
        return SparsityPattern.from_scipy(matrix, values.device), torch.from_numpy(matrix.data)

    def to_block_diagonal(self, block_count: int) -> "SparsityPattern":
        """Return the block diagonal pattern with `block_count` copies of this one."""
        (height, width), entry_count = self.shape, len(self.columns)
        index_dtype = torch.int32 if block_count * max(entry_count, height, width) < 2**31 else torch.int64
        block_indices = torch.arange(block_count, dtype=index_dtype, device=self.columns.device)[:, None]
        offsets = torch.cat(
            [block_indices.new_zeros(1), (self.offsets[1:].to(index_dtype) + entry_count * block_indices).flatten()]
        )
        columns = (self.columns.to(index_dtype) + width * block_indices).flatten()
        return type(self)(offsets, columns, (block_count * height, block_count * width))

    def multiply_dense(self, values: Tensor, dense: Tensor) -> Tensor:
        """Return the product of the sparse matrix with these `values` and `dense`."""
        # A weighted embedding bag is a CSR product. Its kernel prefetches rows, and on large graphs
        # it is two to three times as fast as torch.sparse's.
        return torch.embedding_bag(dense, self.columns, self.offsets, False, 0, False, values, True)[0]

    def compute_sampled_product(self, left: Tensor, right: Tensor) -> Tensor:
        """Return the entries of `left @ right.T` at this pattern's indices (SDDMM)."""
        return torch.ops.graphlearn.sampled_product(left, right, self.offsets, self.columns)


class GpuSparsityPattern(SparsityPattern):
    """A pattern whose operations avoid transfers to host memory."""

    @cached_property
    def rows(self) -> Tensor:
        return torch.repeat_interleave(self.offsets.diff(), output_size=len(self.columns))

    @cached_property
    def transposed(self) -> tuple[SparsityPattern, Tensor]:
        height, width = self.shape
        sorted_columns, order = self.columns.sort(stable=True)
        bounds = torch.arange(width + 1, dtype=sorted_columns.dtype, device=sorted_columns.device)
        offsets = torch.searchsorted(sorted_columns, bounds).to(sorted_columns.dtype)
        return GpuSparsityPattern(offsets, self.rows[order], (width, height)), order.to(sorted_columns.dtype)

    def select_rows(self, values: Tensor, rows: Tensor) -> tuple[SparsityPattern, Tensor]:
        starts = self.offsets[rows]
        counts = self.offsets[rows + 1] - starts
        offsets = torch.cat([counts.new_zeros(1), counts.cumsum(0, dtype=counts.dtype)])
        entry_count = int(offsets[-1])  # the only host synchronisation
        entry_indices = (starts - offsets[:-1]).repeat_interleave(counts, output_size=entry_count)
        entry_indices = entry_indices + torch.arange(entry_count, device=entry_indices.device)
        return GpuSparsityPattern(offsets, self.columns[entry_indices], (len(rows), self.shape[1])), values[
            entry_indices
        ]

    def multiply_dense(self, values: Tensor, dense: Tensor) -> Tensor:
        # cuSPARSE parallelises long rows. CUDA's embedding bag processes each row serially, so hubs dominate its time.
        return torch.ops.graphlearn.csr_product(self.offsets, self.columns, values, dense)
