"""ProNE embeddings."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import core
from core.graph.embeddings import compute_prone_embedding


def test_embedding_is_reproducible_and_separates_communities():
    data = core.load("block-model", size=400, classes=4, noise=0.1)
    embedding = compute_prone_embedding(data.adjacency, 8)
    assert adjusted_rand_score(data.target.values, KMeans(4, n_init=5, random_state=0).fit_predict(embedding)) > 0.9
    np.testing.assert_array_equal(embedding, compute_prone_embedding(data.adjacency, 8))


@pytest.mark.parametrize("edges", [[], [(0, 1)], [(0, 1), (2, 3)], [(0, 1), (0, 2), (0, 3)], [(0, 1), (1, 2), (0, 2)]])
def test_rows_have_unit_length_or_are_zero_if_isolated(edges):
    matrix = np.zeros((5, 5))
    for source, target in edges:
        matrix[source, target] = matrix[target, source] = 1
    embedding = compute_prone_embedding(sparse.csr_array(matrix), 16)
    assert (embedding.shape, embedding.dtype) == ((5, 16), np.float32)
    np.testing.assert_allclose(np.linalg.norm(embedding, axis=1), matrix.any(axis=1), atol=1e-5)
