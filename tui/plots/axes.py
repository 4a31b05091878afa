"""Borders, ticks, points and lines, drawn by plotext. No other module imports plotext.

plotext aborts the process, without raising an exception, on a line that contains NaN or a value far outside
the limits. A diverging run produces both, so it only receives finite coordinates within the canvas.
"""

import math
from functools import lru_cache

import numpy as np
import plotext

from tui.plots.canvas import Canvas
from tui.plots.palette import Palette

Extent = tuple[float, float, float, float]  # left, right, bottom, top
Ticks = tuple[tuple[float, str], ...]
Signal = tuple[str, bool, tuple[float, ...], tuple[float, ...]]  # marker, whether to connect the points, xs, ys
MIN_FRAMED_SIZE = 28, 6


@lru_cache(32)
def _render_plot(width: int, height: int, signals: tuple[Signal, ...], ticks: tuple[Ticks, Ticks] | None) -> np.ndarray:
    """Return the character array of a plot whose axes run from 0 to 1. It has a frame if `ticks` is given."""
    plotext.terminal.limit(False, False)
    figure = plotext.figure
    figure.clear()
    figure.plot_size(width, height)
    figure.axes(ticks is not None)
    for axis, axis_ticks in zip("xy", ticks or ((), ()), strict=True):
        ruler = figure.ruler(axis)
        ruler.lim(0, 1)
        ruler.alignment(lim="edge")
        ruler.ticks(*map(list, zip(*axis_ticks, strict=True))) if axis_ticks else ruler.frequency(0)
    for marker, is_line, xs, ys in signals:
        figure.draw(figure.signal(list(xs), list(ys), marker=marker).lines(is_line))
    return np.array([list(line) for line in figure.build().string(colorless=True).splitlines()])


def compute_ticks(low: float, high: float, max_tick_count: int, integers_only: bool = False) -> Ticks:
    """Return about `max_tick_count` ticks at round values between `low` and `high`."""
    min_step = max((high - low) / max(max_tick_count, 2), float(integers_only))
    magnitude = 10.0 ** math.floor(math.log10(min_step))
    step = next(magnitude * factor for factor in (1, 2, 5, 10) if magnitude * factor >= min_step)
    values = [index * step for index in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return tuple((value, f"{value:.0f}" if integers_only else f"{value:.6g}") for value in values)


def _sanitize_limits(low: float, high: float) -> tuple[float, float]:
    if not math.isfinite(high - low):
        return 0.0, 1.0
    margin = max(abs(low), 1.0) / 2
    return (low, high) if high - low > max(1e-9 * abs(low), 1e-30) else (low - margin, low + margin)


class Axes:
    """Maps a data extent to a canvas. `area` is the region inside the frame, which a small canvas omits."""

    def __init__(self, canvas: Canvas, extent: Extent) -> None:
        self.area = canvas
        self.left, self.right = _sanitize_limits(*extent[:2])
        self.bottom, self.top = _sanitize_limits(*extent[2:])

    def draw_frame(
        self, palette: Palette, x_ticks: Ticks | None = None, y_ticks: Ticks | None = None, margin: int = 4
    ) -> "Axes":
        """Draw the frame and shrink `area` to its interior. `x_ticks` and `y_ticks` default to round values.

        `margin` is the minimum width of the y labels in cells, which stops the plot from shifting.
        """
        canvas = self.area
        if canvas.width < MIN_FRAMED_SIZE[0] or canvas.height < MIN_FRAMED_SIZE[1]:
            return self
        x_ticks = compute_ticks(self.left, self.right, canvas.width // 9) if x_ticks is None else x_ticks
        y_ticks = compute_ticks(self.bottom, self.top, min(canvas.height // 3, 8)) if y_ticks is None else y_ticks
        margin = max([margin, *(len(label) for _, label in y_ticks)])
        x_ticks = self._normalize_ticks(x_ticks, self.left, self.right)
        y_ticks = self._normalize_ticks(y_ticks, self.bottom, self.top)
        y_ticks = tuple((fraction, label.rjust(margin)) for fraction, label in y_ticks or ((0.5, ""),))
        chars = _render_plot(canvas.width, canvas.height, (), (x_ticks, y_ticks))
        canvas.draw_chars(chars, np.where(chars > "\u2000", palette.faint, palette.muted))
        self.area = canvas[1 : -2 if x_ticks else -1, margin + 1 : -1]
        return self

    @staticmethod
    def _normalize_ticks(ticks: Ticks, low: float, high: float) -> Ticks:
        return tuple(((value - low) / (high - low), label) for value, label in ticks if low <= value <= high)

    def normalize_points(self, points: np.ndarray) -> np.ndarray:
        """Convert `points` (points, 2) to fractions of the area's width and height, measured from its top left."""
        return (points - (self.left, self.top)) / np.array([self.right - self.left, self.bottom - self.top])

    def compute_pixel_centers(self, pixels_per_cell: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Return the x of each column and, from the top, the y of each of the `pixels_per_cell` pixels in each row."""
        x_fractions, y_fractions = (
            (np.arange(count) + 0.5) / count for count in (self.area.width, self.area.height * pixels_per_cell)
        )
        return self.left + x_fractions * (self.right - self.left), self.top + y_fractions * (self.bottom - self.top)

    def locate_cells(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the indices of the `points` inside the area, and their cell rows and columns."""
        fractions, size = self.normalize_points(points), np.array([self.area.width, self.area.height])
        visible_indices = np.flatnonzero(((fractions >= 0) & (fractions <= 1)).all(axis=1) & size.all())
        columns, rows = np.minimum(fractions[visible_indices] * size, size - 1).astype(int).T
        return visible_indices, rows, columns

    def draw_scatter(self, points: np.ndarray, glyphs: np.ndarray, colors: np.ndarray) -> None:
        """Draw `points` with their `glyphs` and `colors`. Only the last point in each cell is passed to plotext."""
        visible_indices, rows, columns = self.locate_cells(points)
        if not len(visible_indices):
            return
        height, width = self.area.chars.shape
        point_by_cell = np.full((height, width), -1)
        point_by_cell[rows, columns] = visible_indices
        signals = []
        for glyph in np.unique(glyphs[visible_indices]).tolist():
            rows, columns = np.nonzero((point_by_cell >= 0) & (glyphs[point_by_cell] == glyph))
            if len(rows):
                xs, ys = (columns + 0.5) / width, 1 - (rows + 0.5) / height
                signals.append((glyph, False, tuple(xs.tolist()), tuple(ys.tolist())))
        self.area.draw_chars(_render_plot(width, height, tuple(signals), None), colors[point_by_cell])

    def draw_line(self, xs: np.ndarray, ys: np.ndarray, color: int, marker: str = "braille") -> None:
        """Draw a line through `xs` and `ys`, skipping non-finite points and clipping the others to the extent."""
        points = np.column_stack([xs, ys])
        fractions = self.normalize_points(points[np.isfinite(points).all(axis=1)]).clip(1e-4, 1 - 1e-4)
        if len(fractions) and self.area.chars.size:
            signal = marker, True, tuple(fractions[:, 0].tolist()), tuple((1 - fractions[:, 1]).tolist())
            self.area.draw_chars(_render_plot(self.area.width, self.area.height, (signal,), None), color)
