"""Point markers, legends and network drawing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rich.cells import cell_len

from tui.plots.axes import Axes, Extent
from tui.plots.braille import draw_dots, draw_segments
from tui.plots.canvas import BOLD, REVERSE, Canvas
from tui.plots.palette import SELECTED_GLYPH, Palette

LegendEntry = tuple[str, int, str]  # glyph, colour, name
MAX_NAME_WIDTH = 22
MAX_EDGE_DOTS_PER_CELL = 5


@dataclass(frozen=True)
class Markers:
    """A glyph and a colour for each point."""

    glyphs: np.ndarray
    colors: np.ndarray

    @classmethod
    def from_labels(cls, palette: Palette, labels: np.ndarray) -> "Markers":
        """Return the markers in `palette` for `labels`, which are class indices or -1 for unlabelled."""
        label_range = range(-1, int(labels.max(initial=0)) + 1)
        glyphs, colors = (
            np.array([get_style(label) for label in label_range])
            for get_style in (palette.get_glyph, palette.get_color)
        )
        return cls(glyphs[labels + 1], colors[labels + 1])


def build_class_legend(palette: Palette, classes: Sequence[str]) -> list[LegendEntry]:
    """Return a legend entry for each of `classes`."""
    return [(palette.get_glyph(label), palette.get_color(label), name) for label, name in enumerate(classes)]


def draw_legend(
    canvas: Canvas, palette: Palette, entries: Sequence[LegendEntry], max_name_width: int = MAX_NAME_WIDTH
) -> Canvas:
    """Draw as many `entries` as fit in a few rows at the bottom of `canvas`, and return the canvas above them."""
    max_row_count = max(1, min(4, (canvas.height + 2) // 6))
    for name_width in (max_name_width, 16, 11):
        positions, x, y = [], 0, 0
        for _, _, name in entries:
            width = 2 + min(cell_len(name), name_width)
            x, y = (0, y + 1) if x and x + width > canvas.width else (x, y)
            positions.append((x, y))
            x += width + 2
        if y < max_row_count:
            break
    row_count = min(y + 1, max_row_count) if entries else 0
    legend = canvas[max(canvas.height - row_count, 0) :]
    visible_count = sum(row < row_count for _, row in positions)
    if visible_count < len(entries):  # the last position shows the number of omitted entries
        visible_count -= 1
        legend.write_text(*positions[visible_count], f"+{len(entries) - visible_count}", palette.muted)
    for (glyph, color, name), (x, row) in zip(entries[:visible_count], positions, strict=False):
        legend.write_text(legend.write_text(x, row, glyph, color) + 1, row, name, palette.muted, max_width=name_width)
    return canvas[: max(canvas.height - row_count, 0)]


def mark_selected_point(axes: Axes, point: np.ndarray, name: str) -> None:
    """Highlight `point`, and label it with `name`."""
    for row, column in zip(*axes.locate_cells(point[None])[1:], strict=True):
        if column < axes.area.width * 2 // 3:
            axes.area.write_text(
                column, row, f"{SELECTED_GLYPH} {name}", style_flags=BOLD | REVERSE, max_width=MAX_NAME_WIDTH
            )
        else:
            axes.area.write_right_aligned(
                column + 1, row, f"{name[:MAX_NAME_WIDTH]} {SELECTED_GLYPH}", style_flags=BOLD | REVERSE
            )


def compute_extent(points: np.ndarray) -> Extent:
    """Return the bounding box of `points` (points, 2), with a margin."""
    low, high = points.min(axis=0), points.max(axis=0)
    margin = np.where(high > low, 0.04 * (high - low), 1)
    (left, bottom), (right, top) = (low - margin).tolist(), (high + margin).tolist()
    return left, right, bottom, top


def draw_network(
    axes: Axes, palette: Palette, points: np.ndarray, edges: np.ndarray, markers: Markers
) -> tuple[int, int]:
    """Draw `points` and a sample of `edges`. Return the counts of edges drawn and of edges in view.

    Edges are sampled because too many would fill the plot. Nodes are glyphs, or braille dots if they are dense
    and the terminal has colour.
    """
    cell_count, endpoints = axes.area.chars.size, axes.normalize_points(points)[edges]
    visible_edges = np.flatnonzero(((endpoints.max(axis=1) >= 0) & (endpoints.min(axis=1) <= 1)).all(axis=1))
    visible_edges = np.random.default_rng(0).permutation(visible_edges)
    dot_counts = (
        np.ptp(endpoints[visible_edges].clip(0, 1), axis=1) * (2 * axes.area.width, 4 * axes.area.height)
    ).max(axis=1)
    drawn_edges = edges[visible_edges[dot_counts.cumsum() <= MAX_EDGE_DOTS_PER_CELL * cell_count]]
    draw_segments(axes, points[drawn_edges[:, 0]], points[drawn_edges[:, 1]], palette.faint)
    if palette.depth and len(axes.locate_cells(points)[0]) > cell_count / 2:
        draw_dots(axes, points, markers.colors)
    else:
        axes.draw_scatter(points, markers.glyphs, markers.colors)
    return len(drawn_edges), len(visible_edges)
