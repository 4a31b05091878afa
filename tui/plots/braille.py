"""Dots and line segments in braille, eight dots per cell. plotext is too slow for thousands of edges."""

import numpy as np

from tui.plots.axes import Axes

_BITS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]])
_PATTERNS = np.array([" ", *(chr(0x2800 + bits) for bits in range(1, 256))])


def _render_dots(axes: Axes, fractions: np.ndarray) -> np.ndarray:
    height, width = axes.area.chars.shape
    dots = np.zeros((4 * height, 2 * width), bool)
    if dots.size:
        fractions = fractions[((fractions >= 0) & (fractions <= 1)).all(axis=1)]
        x, y = (fractions * (2 * width - 1e-6, 4 * height - 1e-6)).astype(int).T
        dots[y, x] = True
    return _PATTERNS[(dots.reshape(height, 4, width, 2) * _BITS[:, None]).sum(axis=(1, 3))]


def draw_dots(axes: Axes, points: np.ndarray, colors: np.ndarray) -> None:
    """Draw `points` as braille dots. Each cell takes the item of `colors` of its last point."""
    visible_indices, rows, columns = axes.locate_cells(points)
    foreground = axes.area.foreground.copy()
    foreground[rows, columns] = colors[visible_indices]
    axes.area.draw_chars(_render_dots(axes, axes.normalize_points(points[visible_indices])), foreground)


def draw_segments(axes: Axes, starts: np.ndarray, ends: np.ndarray, color: int) -> None:
    """Draw braille line segments from `starts` to `ends`, both of shape (segments, 2)."""
    start = axes.normalize_points(starts)
    direction = axes.normalize_points(ends) - start
    direction[direction == 0] = 1e-12
    # Clip each segment to the area first, so that zooming in adds no work.
    crossings = np.stack([-start / direction, (1 - start) / direction])
    entry_fraction = crossings.min(axis=0).max(axis=1).clip(0)
    exit_fraction = crossings.max(axis=0).min(axis=1).clip(None, 1)
    dot_lengths = (np.abs(direction) * (2 * axes.area.width, 4 * axes.area.height)).max(axis=1)
    dot_counts = np.where(
        entry_fraction < exit_fraction, np.ceil(dot_lengths * (exit_fraction - entry_fraction)) + 1, 0
    ).astype(int)
    segment_indices = np.repeat(np.arange(len(dot_counts)), dot_counts)
    dot_fraction = (np.arange(len(segment_indices)) - (dot_counts.cumsum() - dot_counts)[segment_indices]) / np.maximum(
        dot_counts - 1, 1
    )[segment_indices]
    segment_fraction = (
        entry_fraction[segment_indices] + dot_fraction * (exit_fraction - entry_fraction)[segment_indices]
    )
    axes.area.draw_chars(
        _render_dots(axes, start[segment_indices] + segment_fraction[:, None] * direction[segment_indices]), color
    )
