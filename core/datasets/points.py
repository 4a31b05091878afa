"""Synthetic 2-D points, with two classes or a regression target.

Circles, blobs and moons reproduce the samples of scikit-learn's generators, which are slow to import.
"""

import numpy as np
from numpy.random import RandomState

from core.data.dataset import Dataset, make_default_ids
from core.data.target import Target

LabelledPoints = tuple[np.ndarray, np.ndarray]  # (points, class indices)


def _split_in_half(size: int) -> tuple[int, int]:
    return size // 2, size - size // 2


def _shuffle_with_noise(groups: list[np.ndarray], rng: RandomState, noise: float = 0) -> LabelledPoints:
    labels = np.repeat(np.arange(len(groups), dtype=np.int64), [len(group) for group in groups])
    order = rng.permutation(len(labels))
    return np.vstack(groups)[order] + rng.normal(scale=noise, size=(len(labels), 2)), labels[order]


def _to_unit_circle(angles: np.ndarray) -> np.ndarray:
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _make_rings(sizes: tuple[int, int], noise: float, factor: float, seed: int) -> LabelledPoints:
    outer, inner = (_to_unit_circle(np.linspace(0, 2 * np.pi, size, endpoint=False)) for size in sizes)
    return _shuffle_with_noise([outer, factor * inner], RandomState(seed), noise)


def _build_dataset(name: str, sample: LabelledPoints, classes: tuple[str, str]) -> Dataset:
    points, labels = sample
    return Dataset(name, make_default_ids(len(labels)), Target(labels, classes), features=points.astype(np.float32))


def make_circles(size: int, noise: float, data_seed: int) -> Dataset:
    """Generate `size` points on two concentric circles, with Gaussian noise of standard deviation `noise`."""
    return _build_dataset("circles", _make_rings(_split_in_half(size), noise, 0.5, data_seed), ("outer", "inner"))


def make_gaussians(size: int, noise: float, data_seed: int) -> Dataset:
    """Generate `size` points in two Gaussian clusters of standard deviation `noise`."""
    rng = RandomState(data_seed)
    centers = (3, 2), (4, 5)
    clusters = [
        rng.normal(center, noise, (count, 2)) for center, count in zip(centers, _split_in_half(size), strict=True)
    ]
    return _build_dataset("gaussians", _shuffle_with_noise(clusters, rng), ("lower", "upper"))


def make_blobs(size: int, noise: float, data_seed: int) -> Dataset:
    """Generate `size` points: a fifth in two blobs, three fifths on a ring, and a fifth at its centre."""
    rng, blob_point_count = RandomState(data_seed), size // 5
    centers = rng.uniform(-10, 10, (2, 2))
    sizes = _split_in_half(blob_point_count)[::-1]
    clusters = [rng.normal(center, 1.9, (count, 2)) for center, count in zip(centers, sizes, strict=True)]
    blob_points, blob_labels = _shuffle_with_noise(clusters, rng)
    ring_points, ring_labels = _make_rings((size - 2 * blob_point_count, blob_point_count), noise, 0.1, data_seed)
    points = np.vstack([blob_points, 3 * ring_points + (2.5, -7)])
    return _build_dataset("blobs", (points, np.concatenate([blob_labels, ring_labels])), ("ring", "centre"))


def make_moons(size: int, noise: float, data_seed: int) -> Dataset:
    """Generate `size` points on two interleaving half circles, with Gaussian noise of standard deviation `noise`."""
    upper, lower = (_to_unit_circle(np.linspace(0, np.pi, count)) for count in _split_in_half(size))
    return _build_dataset(
        "moons", _shuffle_with_noise([upper, (1, 0.5) - lower], RandomState(data_seed), noise), ("upper", "lower")
    )


def make_xor(size: int, noise: float, data_seed: int) -> Dataset:
    """Generate `size` points whose class is whether their coordinates have the same sign before `noise` is added."""
    rng = RandomState(data_seed)
    groups = [
        rng.uniform(0.05, 1, (count, 2)) * (1, sign) * np.resize([1, -1], (count, 1))
        for sign, count in zip((1, -1), _split_in_half(size), strict=True)
    ]
    return _build_dataset("xor", _shuffle_with_noise(groups, rng, noise), ("same sign", "opposite"))


def make_spirals(size: int, noise: float, data_seed: int) -> Dataset:
    """Generate `size` points on two spiral arms, with Gaussian noise of standard deviation `noise`."""
    radii = (np.linspace(0.1, 1, count) for count in _split_in_half(size))
    first, second = (radius[:, None] * _to_unit_circle(3 * np.pi * radius) for radius in radii)
    return _build_dataset(
        "spirals", _shuffle_with_noise([first, -second], RandomState(data_seed), noise), ("first", "second")
    )


def make_hills(size: int, noise: float, data_seed: int) -> Dataset:
    """Generate `size` points with a height in metres: two Gaussian peaks and a depression.

    `noise` is the standard deviation of the height error, as a fraction of the largest amplitude.
    """
    rng = RandomState(data_seed)
    points = rng.uniform(-1, 1, (size, 2))
    peak_centers, amplitudes = np.array([[-0.45, 0.4], [0.5, -0.35], [-0.3, -0.55]]), np.array([500, 350, -200])
    kernel_values = np.exp(-((points[:, None] - peak_centers) ** 2).sum(axis=2) / 0.18)
    heights = 300 + kernel_values @ amplitudes + rng.normal(scale=500 * noise, size=size)
    return Dataset("hills", make_default_ids(size), Target(heights, name="height"), features=points.astype(np.float32))
