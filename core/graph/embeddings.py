"""ProNE node embeddings (Zhang et al. 2019): a sparse matrix factorisation, followed by spectral propagation."""

import numpy as np
from scipy import linalg, sparse, special

from core.graph.operators import add_self_loops, normalize_adjacency

NEGATIVE_SAMPLING_EXPONENT = 0.75
OVERSAMPLE_COUNT, POWER_ITERATION_COUNT = 10, 5
# The paper's k, mu and theta. It has k = 10, but the terms after the fifth have coefficients below 1e-5.
CHEBYSHEV_ORDER, FILTER_CENTER, FILTER_SHARPNESS = 5, 0.2, 0.5


def compute_prone_embedding(adjacency: sparse.csr_array, dimensions: int = 128, seed: int = 0) -> np.ndarray:
    """Embed the nodes of the symmetric, positively weighted `adjacency`, as float32 of shape (nodes, dimensions).

    Each row has unit length, or is zero for an isolated node. Columns beyond the rank of the graph are zero.
    Time is O(edges * dimensions + nodes * dimensions²), and memory about six arrays of the result's size.
    `seed` seeds the randomised SVD.
    """
    adjacency = sparse.csr_array(adjacency, dtype=np.float32)
    embedding = np.zeros((adjacency.shape[0], dimensions), np.float32)
    if adjacency.nnz:
        factors = _factorize_matrix(_build_proximity_matrix(adjacency), dimensions, seed)
        factors = _whiten_rows(_propagate_spectrally(adjacency, factors), dimensions)
        embedding[:, : factors.shape[1]] = factors
    return embedding


def _build_proximity_matrix(adjacency: sparse.csr_array) -> sparse.csr_array:
    """Return log(p_ij) - log(q_j) on the edges, for transition probabilities p and the noise distribution q."""
    proximity = normalize_adjacency(adjacency, -1, 0).astype(np.float32)
    noise = proximity.sum(axis=0) ** NEGATIVE_SAMPLING_EXPONENT
    proximity.data = np.log(np.maximum(proximity.data, 1e-30) / (noise / noise.sum())[proximity.indices])
    return proximity


def _compute_left_singular_vectors(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the left singular vectors and non-zero singular values of the tall `matrix`, from its Gram matrix."""
    eigenvalues, eigenvectors = linalg.eigh((matrix.T @ matrix).astype(np.float64))
    order = np.flatnonzero(eigenvalues > 1e-6 * eigenvalues[-1])[::-1]
    singular_values = np.sqrt(eigenvalues[order])
    return matrix @ (eigenvectors[:, order] / singular_values).astype(np.float32), singular_values.astype(np.float32)


def _whiten_rows(matrix: np.ndarray, dimensions: int) -> np.ndarray:
    """Return U √Σ for the `dimensions` largest singular values of `matrix`, with rows scaled to unit length."""
    vectors, singular_values = _compute_left_singular_vectors(matrix)
    vectors = vectors[:, :dimensions] * np.sqrt(singular_values[:dimensions])
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.float32(1e-30))


def _factorize_matrix(matrix: sparse.csr_array, dimensions: int, seed: int) -> np.ndarray:
    """Factorise `matrix` by a randomised SVD (Halko et al. 2011)."""
    transposed = sparse.csr_array(matrix.T)
    basis = np.random.default_rng(seed).standard_normal((matrix.shape[0], dimensions + OVERSAMPLE_COUNT), np.float32)
    for _ in range(POWER_ITERATION_COUNT):
        for operator in (matrix, transposed):
            basis = _compute_left_singular_vectors(operator @ basis)[0]
    return _whiten_rows(matrix @ basis, dimensions)


def _propagate_spectrally(adjacency: sparse.csr_array, factors: np.ndarray) -> np.ndarray:
    """Apply the band-pass filter to `factors` by its Chebyshev expansion, as the authors' implementation does."""
    looped = add_self_loops(adjacency).astype(np.float32)
    identity = sparse.eye_array(adjacency.shape[0], dtype=np.float32, format="csr")
    shifted_laplacian = ((1 - FILTER_CENTER) * identity - normalize_adjacency(looped, -1, 0)).astype(np.float32)
    coefficients = special.iv(np.arange(CHEBYSHEV_ORDER), FILTER_SHARPNESS).tolist()
    previous, current = factors, 0.5 * (shifted_laplacian @ (shifted_laplacian @ factors)) - factors
    filtered = coefficients[0] * previous - 2 * coefficients[1] * current
    for order in range(2, CHEBYSHEV_ORDER):
        following = shifted_laplacian @ (shifted_laplacian @ current)
        following -= 2 * current
        following -= previous
        previous, current = current, following
        filtered += (-1) ** order * 2 * coefficients[order] * current
    return looped @ (factors - filtered)
