"""Find rows that are exact or near copies of one another, as opposed to equal by chance."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import csgraph

from core.data.dataset import Dataset

MIN_DUPLICATE_FRACTION = 0.02  # fewer copies cannot move a score by more than about a point
MIN_COPY_COUNT = 8  # fewer cannot be told from chance
MIN_DISTINCT_COUNT = 20
MAX_GROUP_FRACTION = 0.05  # a value that more rows share is a common value, such as an empty row
MAX_CHANCE_RATIO = 0.25  # of the duplicate count with independently shuffled columns to the observed count
MIN_CONTINUOUS_COLUMN_COUNT, MIN_CONTINUOUS_VALUE_COUNT = 4, 20
MIN_UNIQUE_TEXT_LENGTH = 40  # mean characters; such texts are not equal by chance
PROJECTION_WIDTH = 8
NEIGHBOR_COUNT = 32
NEAR_RADIUS_RATIO = 0.15  # of the distance between near copies to the distance of the NEIGHBOR_COUNT-th neighbour
MIN_NEAR_FRACTION = 0.1
PROBE_COUNT, MAX_NEAR_ROW_COUNT = 200, 200_000


def merge_groups(*groupings: np.ndarray) -> np.ndarray:
    """Return the finest grouping in which rows that share a group in any of `groupings` are together."""
    rows = np.arange(len(groupings[0]))
    first_rows = [first[inverse] for _, first, inverse in (np.unique(groups, True, True) for groups in groupings)]
    return _find_components(np.tile(rows, len(groupings)), np.concatenate(first_rows), len(rows))


def _find_components(rows: np.ndarray, partners: np.ndarray, row_count: int) -> np.ndarray:
    links = sparse.csr_array((np.ones(len(rows), bool), (rows, partners)), (row_count, row_count))
    return csgraph.connected_components(links, directed=False)[1]


def _count_copies(groups: np.ndarray) -> int:
    return len(groups) - len(pd.unique(groups))


def _split_large_groups(groups: np.ndarray) -> np.ndarray:
    is_large = np.bincount(groups)[groups] > max(MAX_GROUP_FRACTION * len(groups), 5)
    return pd.factorize(np.where(is_large, -1 - np.arange(len(groups)), groups))[0]


def _hash_rows(data: Dataset, rng: np.random.Generator | None = None) -> np.ndarray:
    """Return a hash of each row's features. With `rng`, each column is first shuffled independently."""
    columns = [] if data.table is None else [column for _, column in data.table.items()]
    if (matrix := data.features) is not None:
        # The matrix is hashed by projecting a few blocks of its columns, so that the blocks can be shuffled.
        width = matrix.shape[1]
        directions = np.zeros((width, min(width, PROJECTION_WIDTH)), np.float32)
        directions[np.arange(width), np.arange(width) % PROJECTION_WIDTH] = 1 + np.random.default_rng(0).random(width)
        columns += [pd.Series(values) for values in (matrix @ directions).T]
    hashes = np.zeros(len(data), np.uint64)
    for column in columns:
        column_hashes = pd.util.hash_pandas_object(column, index=False).to_numpy()
        hashes = hashes * np.uint64(1_000_003) + (rng.permutation(column_hashes) if rng else column_hashes)
    return hashes


def _find_exact_duplicates(data: Dataset) -> np.ndarray | None:
    all_groups = pd.factorize(_hash_rows(data))[0]
    if all_groups.max() < MIN_DISTINCT_COUNT or _count_copies(all_groups) < MIN_DUPLICATE_FRACTION * len(data):
        return None
    groups = _split_large_groups(all_groups)
    if (copy_count := _count_copies(groups)) < max(MIN_COPY_COUNT, MIN_DUPLICATE_FRACTION * len(data)):
        return None
    has_text = data.table is not None and any(
        column.dtype == "str" and column.str.len().mean() >= MIN_UNIQUE_TEXT_LENGTH for _, column in data.table.items()
    )
    chance_count = _count_copies(_split_large_groups(pd.factorize(_hash_rows(data, np.random.default_rng(0)))[0]))
    return groups if has_text or chance_count <= MAX_CHANCE_RATIO * copy_count else None


def _project_continuous_columns(data: Dataset) -> np.ndarray | None:
    """Return a random projection of the standardised continuous columns, or None if there are too few."""
    blocks = [] if data.table is None else [data.table.select_dtypes("number").to_numpy(np.float32)]
    blocks += [data.features] if isinstance(data.features, np.ndarray) else []
    rng, points, column_count = np.random.default_rng(0), np.zeros((len(data), PROJECTION_WIDTH), np.float32), 0
    for block in blocks:
        sample = np.sort(np.nan_to_num(block[:: max(len(block) // 1000, 1)]), axis=0)
        spreads = sample[len(sample) * 9 // 10] - sample[len(sample) // 10]
        is_continuous = ((np.diff(sample, axis=0) > 0).sum(axis=0) >= MIN_CONTINUOUS_VALUE_COUNT) & (spreads > 0)
        columns = np.flatnonzero(is_continuous)[: 8 * PROJECTION_WIDTH]
        values = np.nan_to_num((block[:, columns] - sample[len(sample) // 2, columns]) / spreads[columns])
        directions = np.linalg.qr(rng.normal(size=(max(len(columns), PROJECTION_WIDTH), PROJECTION_WIDTH)))[0]
        points += np.arcsinh(values) @ directions[: len(columns)].astype(np.float32)
        column_count += len(columns)
    return points if column_count >= MIN_CONTINUOUS_COLUMN_COUNT else None


def _find_near_duplicates(data: Dataset) -> np.ndarray | None:
    if not 3 * NEIGHBOR_COUNT <= len(data) <= MAX_NEAR_ROW_COUNT:
        return None
    if (points := _project_continuous_columns(data)) is None:
        return None
    from scipy.spatial import KDTree  # slow to import

    tree = KDTree(points, balanced_tree=False)
    distances = tree.query(points[:: max(len(points) // PROBE_COUNT, 1)], NEIGHBOR_COUNT + 1)[0]
    radius = NEAR_RADIUS_RATIO * np.median(distances[:, -1])
    # A set of copies is followed by a gap. Rows that are merely dense, or lie along a curve, have none.
    inner, outer = distances[:, 1:-1], distances[:, 2:]
    if ((inner < radius) & (outer > radius) & (outer > 3 * inner)).any(axis=1).mean() < MIN_NEAR_FRACTION:
        return None
    neighbors = tree.query(points, NEIGHBOR_COUNT, distance_upper_bound=radius)[1]
    rows, ranks = np.nonzero(neighbors < len(points))
    groups = _split_large_groups(_find_components(rows, neighbors[rows, ranks], len(points)))
    return groups if _count_copies(groups) >= MIN_DUPLICATE_FRACTION * len(data) else None


def find_duplicates(data: Dataset) -> np.ndarray | None:
    """Return a group index per row of `data`, shared by copies of a row; None if copies are negligible.

    Rows are compared by their features, without ids, labels or edges.
    """
    groupings = [groups for groups in (_find_exact_duplicates(data), _find_near_duplicates(data)) if groups is not None]
    return merge_groups(*groupings) if groupings else None
