"""The smallest eigenpairs of a connected graph's Laplacian, with a method selected by the graph's shape.

Lanczos runs on an operator that amplifies small eigenvalues: a polynomial in the Laplacian, or its inverse.
The polynomial needs about 1/sqrt(gap) products, so it is fast on small-world graphs and slow on paths and
meshes. Factorisation is the reverse: elongated graphs have small separators and little fill-in, whereas
small-world graphs fill in completely. The width of a breadth-first search distinguishes the two.
"""

from collections.abc import Callable, Iterator

import numpy as np
import scipy.linalg
from scipy import sparse
from scipy.sparse import csgraph, linalg
from threadpoolctl import ThreadpoolController

from core import progress
from core.errors import RunError

MAX_DENSE_NODE_COUNT = 400
MAX_RELATIVE_RESIDUAL = 1e-3  # relative to the eigenvalue, whose own relative error is about the square of this
_thread_pools = ThreadpoolController()
Operator = Callable[[np.ndarray], np.ndarray]


def compute_smallest_eigenpairs(
    adjacency: sparse.csr_array, degree: np.ndarray, mass: np.ndarray, eigenpair_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Solve (D - A) f = λ M f for the `eigenpair_count` smallest non-zero λ, where M = diag(`mass`).

    Returns ascending eigenvalues, and eigenvectors of shape (nodes, eigenpair_count) with f'Mf = 1.
    """
    sqrt_mass = np.sqrt(mass)
    scale = sparse.diags_array(1 / sqrt_mass)
    matrix = (scale @ (sparse.diags_array(degree) - adjacency) @ scale).tocsr()
    null_vector = sqrt_mass[:, None] / np.linalg.norm(sqrt_mass)

    def iter_solutions() -> Iterator[np.ndarray]:
        if len(mass) <= max(MAX_DENSE_NODE_COUNT, 4 * eigenpair_count):
            yield scipy.linalg.eigh(matrix.toarray(), subset_by_index=(1, eigenpair_count))[1]
            return
        if _has_small_separators(adjacency):
            operator = _build_inverse_operator(matrix)
        else:
            operator = _build_chebyshev_filter(matrix, null_vector, eigenpair_count)
        for tolerance in (1e-7, 1e-13):
            yield _find_largest_eigenvectors(operator, null_vector, eigenpair_count, tolerance)

    # One BLAS thread is faster on these narrow products, and gives identical results in every process.
    with _thread_pools.limit(limits=1, user_api="blas"):
        for vectors in iter_solutions():
            products = matrix @ vectors
            values = np.einsum("ij,ij->j", vectors, products)
            residuals = np.linalg.norm(products - vectors * values, axis=0)
            if np.all((values > 0) & (residuals <= MAX_RELATIVE_RESIDUAL * values + 1e-12 * matrix.diagonal().max())):
                order = np.argsort(values, kind="stable")
                return values[order], vectors[:, order] / sqrt_mass[:, None]
    raise RunError("The eigenmap did not converge. Try the other laplacian, or fewer dimensions.")


def _has_small_separators(adjacency: sparse.csr_array) -> bool:
    """Return whether factorisation stays sparse: each BFS level is a separator, whose width bounds the fill-in."""
    order, parent = csgraph.breadth_first_order(adjacency, 0)
    depth, node = 1, order[-1]
    while (node := parent[node]) >= 0:
        depth += 1
    node_count = adjacency.shape[0]
    cycle_count = adjacency.nnz // 2 - node_count + 1  # trees and near-trees have little fill-in at any width
    return min(node_count / depth, cycle_count) <= 4 * np.sqrt(node_count)


def _run_lanczos(
    operator: Operator, deflation_basis: np.ndarray, eigenpair_count: int, tolerance: float, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Return the largest eigenpairs of `operator`, ascending, orthogonal to the columns of `deflation_basis`."""
    node_count, basis_rows = len(deflation_basis), np.ascontiguousarray(deflation_basis.T)

    def project_out_basis(vector: np.ndarray) -> np.ndarray:
        progress.check_cancelled()
        return vector - (basis_rows @ vector) @ basis_rows

    deflated = linalg.LinearOperator(
        (node_count, node_count), lambda vector: project_out_basis(operator(project_out_basis(vector))), dtype=float
    )
    rng = np.random.default_rng(seed)
    options = {"which": "LA", "v0": project_out_basis(rng.standard_normal(node_count)), "tol": tolerance, "rng": rng}
    return linalg.eigsh(deflated, eigenpair_count, ncv=min(node_count - 1, 2 * eigenpair_count + 6), **options)


def _find_largest_eigenvectors(
    operator: Operator, null_vector: np.ndarray, eigenpair_count: int, tolerance: float
) -> np.ndarray:
    """Run Lanczos, then restart with deflation: one run finds only one vector of each repeated eigenvalue."""
    values, vectors = _run_lanczos(operator, null_vector, eigenpair_count, tolerance)
    # Each restart has a new seed: a repeated start vector would converge to the same eigenvector.
    for seed in range(1, eigenpair_count + 1):
        deflation_basis = np.hstack([null_vector, vectors])
        if _run_lanczos(operator, deflation_basis, 1, 0.05, seed)[0][0] <= values.min() * (1 + 1e-5):
            break
        value, vector = _run_lanczos(operator, deflation_basis, 1, tolerance, seed)
        vectors[:, values.argmin()], values[values.argmin()] = vector[:, 0], value[0]
    return vectors


def _build_inverse_operator(matrix: sparse.csr_array) -> Operator:
    """Return the pseudo-inverse of `matrix`. With one node fixed at zero, the remainder is positive definite."""
    # Narrow panels are faster for very sparse factors.
    splu_options = {"permc_spec": "MMD_AT_PLUS_A", "diag_pivot_thresh": 0, "panel_size": 4, "relax": 1}
    factors = linalg.splu(matrix[1:, 1:].T, **splu_options, options={"SymmetricMode": True})
    return lambda vector: np.concatenate([[0], factors.solve(vector[1:])])


def _build_chebyshev_filter(matrix: sparse.csr_array, null_vector: np.ndarray, eigenpair_count: int) -> Operator:
    """Return a Chebyshev polynomial that damps the large eigenvalues. Its products cost less than Lanczos steps."""
    upper_bound = 2 * matrix.diagonal().max()
    # Ritz values bound the true eigenvalues from above, so every requested eigenvalue is below the cutoff.
    ritz_values = _run_lanczos(
        lambda vector: upper_bound * vector - matrix @ vector, null_vector, eigenpair_count, 0.03
    )[0]
    cutoff = min(1.1 * (upper_bound - ritz_values[0]), 0.9 * upper_bound)
    identity = sparse.eye_array(len(null_vector), format="csr")
    shifted_matrix = (4 / (upper_bound - cutoff)) * ((upper_bound + cutoff) / 2 * identity - matrix)
    # With a cutoff above half the spectrum the degree is 1, and the filter is a shift.
    degree = 2 * int(0.9 * np.sqrt(upper_bound / cutoff) * (cutoff < upper_bound / 2)) + 1

    def apply_filter(vector: np.ndarray) -> np.ndarray:
        previous, current = vector, shifted_matrix @ vector / 2
        for _ in range(degree - 1):
            previous, current = current, shifted_matrix @ current - previous
        return current + 2 * vector  # positive everywhere, so above the zero eigenvalues from deflation

    return apply_filter
