"""Laplacian eigenmaps."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from core import progress
from core.errors import InputError, make_unknown_name_error
from core.graph.eigensolver import compute_smallest_eigenpairs

LAPLACIANS = ("normalized", "combinatorial")
SMALL_COMPONENT_SIZE = 24  # components with up to this many nodes are screened in one batch


@dataclass(frozen=True)
class Eigenmap:
    """A spectral embedding of the nodes."""

    coordinates: np.ndarray  # (nodes, dimensions)
    eigenvalues: np.ndarray  # ascending; if the graph has fewer than `dimensions`, the remaining coordinates are zero
    component_count: int

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.component_count > 1:
            notes.append(f"The graph has {self.component_count:,} components; each eigenvector is zero on all but one.")
        if missing_count := self.coordinates.shape[1] - len(self.eigenvalues):
            notes.append(
                f"The graph has too few edges for {missing_count} of the eigenmap's dimensions, which are zero."
            )
        return notes


def compute_eigenmap(adjacency: sparse.csr_array, dimensions: int, laplacian: str = "normalized") -> Eigenmap:
    """Return the eigenvectors f of the smallest non-zero eigenvalues, each divided by its eigenvalue.

    `laplacian` is "combinatorial" (L f = λ f with |f| = 1, where L = D - A) or "normalized" (L f = λ D f with
    f'Df = 1). The zero eigenvalue of every component is skipped. Isolated nodes lie at the origin.
    """
    node_count = adjacency.shape[0]
    if laplacian not in LAPLACIANS:
        raise make_unknown_name_error("laplacian", laplacian, LAPLACIANS, "laplacian")
    if not 1 <= dimensions < max(node_count, 2):
        raise InputError(f"dimensions must be at least 1 and below the number of nodes, {node_count}.", "dimensions")
    # In a symmetric matrix, strong components equal connected components, and need no transpose.
    component_count, component_labels = csgraph.connected_components(adjacency, connection="strong")
    sizes = np.bincount(component_labels)
    order = np.argsort(component_labels, kind="stable")
    block_diagonal = (adjacency if component_count == 1 else adjacency[order][:, order]).astype(np.float64)

    # The spectrum is the union of the components' spectra, so solve each separately, largest first.
    eigenpairs: list[tuple[float, np.ndarray, np.ndarray]] = []
    ends = np.cumsum(sizes)
    components = _select_components(block_diagonal, sizes, dimensions, laplacian)
    components.sort(key=lambda component: -sizes[component])
    for component in progress.iter_with_progress(components, "Finding the eigenmap"):
        size, span = sizes[component], slice(ends[component] - sizes[component], ends[component])
        block = block_diagonal if component_count == 1 else block_diagonal[span, span]
        degree = block.sum(axis=1)
        mass = degree if laplacian == "normalized" else np.ones(size)
        # Non-zero eigenvalues are at least 1/(diameter * volume).
        lower_bound = block.data.min() / ((size - 1) * mass.sum())
        if len(eigenpairs) == dimensions and lower_bound >= eigenpairs[-1][0]:
            continue
        values, vectors = compute_smallest_eigenpairs(block, degree, mass, min(dimensions, size - 1))
        eigenpairs += [(value, order[span], vector) for value, vector in zip(values, vectors.T, strict=True)]
        eigenpairs = sorted(eigenpairs, key=lambda pair: pair[0])[:dimensions]

    coordinates = np.zeros((node_count, dimensions))
    for column, (value, nodes, vector) in enumerate(eigenpairs):
        coordinates[nodes, column] = vector * _get_canonical_sign(vector) / value
    return Eigenmap(coordinates, np.array([value for value, _, _ in eigenpairs]), component_count)


def _select_components(
    block_diagonal: sparse.csr_array, sizes: np.ndarray, dimensions: int, laplacian: str
) -> list[int]:
    """Return all large components, and per small size the `dimensions` with the lowest first non-zero eigenvalue."""
    selected, starts = np.flatnonzero(sizes > SMALL_COMPONENT_SIZE).tolist(), np.cumsum(sizes) - sizes
    for size in np.unique(sizes[(sizes > 1) & (sizes <= SMALL_COMPONENT_SIZE)]):
        components = np.flatnonzero(sizes == size)
        if len(components) > dimensions:
            entries = block_diagonal[(starts[components, None] + np.arange(size)).ravel()].tocoo()
            block_index, row = np.divmod(entries.row, size)
            blocks = np.zeros((len(components), size, size))
            blocks[block_index, row, entries.col - starts[components[block_index]]] = entries.data
            degree = blocks.sum(axis=2, keepdims=True)
            blocks = degree * np.eye(size) - blocks
            if laplacian == "normalized":
                blocks /= np.sqrt(degree * degree.mT)
            components = components[np.argsort(np.linalg.eigvalsh(blocks)[:, 1], kind="stable")[:dimensions]]
        selected += components.tolist()
    return sorted(selected)


def _get_canonical_sign(vector: np.ndarray) -> float:
    """Return the sign of the first large entry of `vector`. The maximum is ambiguous in a symmetric graph."""
    magnitudes = np.abs(vector)
    return float(np.sign(vector[np.argmax(magnitudes > 0.9 * magnitudes.max())]))
