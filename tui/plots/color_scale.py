"""A colour scale for continuous values, adapted to the terminal's colour depth."""

from dataclasses import dataclass

import numpy as np

from tui.plots.canvas import Canvas
from tui.plots.markers import Markers
from tui.plots.palette import DEFAULT_COLOR, TRUECOLOR, UNLABELLED_GLYPH, Palette, blend_colors

# From low to high, increasingly light and warm. All are in the 256-colour table and visible on both themes.
POINT_COLORS = (0x5F00D7, 0x005FFF, 0x0087D7, 0x00AFAF, 0x00AF5F, 0x87AF00, 0xD7AF00, 0xFF8700)
BACKGROUND_COLORS = (0x5F0087, 0x000087, 0x005F87, 0x005F5F, 0x005F00, 0x5F5F00, 0x875F00, 0x870000)  # for 256 colours
TEXTURES = np.array(list("  ··::░░"))  # backgrounds below 256 colours, where points are digits


def format_scale_value(value: float) -> str:
    """Format `value` to three significant digits, or as an integer from 1,000 up to ten million."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e7 else f"{value:.3g}"


@dataclass(frozen=True)
class ColorScale:
    """Maps values between `low` and `high` to colours."""

    palette: Palette
    low: float
    high: float

    def _compute_levels(self, values: np.ndarray) -> np.ndarray:
        fractions = (np.nan_to_num(values).astype(np.float64) - self.low) / (self.high - self.low)
        return (fractions * len(POINT_COLORS)).clip(0, len(POINT_COLORS) - 1).astype(int)

    def build_markers(self, values: np.ndarray) -> Markers:
        """Return a marker for each of `values`. NaN is marked as unlabelled."""
        levels, is_missing = self._compute_levels(values), np.isnan(values)
        glyphs, colors = np.full(len(values), "●"), np.array(POINT_COLORS)[levels]
        if self.palette.depth < 256:
            glyphs, colors = (levels + 1).astype("U1"), np.full(len(values), DEFAULT_COLOR)
        return Markers(np.where(is_missing, UNLABELLED_GLYPH, glyphs), np.where(is_missing, self.palette.muted, colors))

    def paint_background(self, canvas: Canvas, values: np.ndarray) -> None:
        """Paint `values`, of shape (2 * height, width), on `canvas`, dimmer than the points so that they stay
        visible.
        """
        levels, palette = self._compute_levels(values), self.palette
        if palette.depth == TRUECOLOR:
            canvas.fill_pixels(
                np.array([blend_colors(palette.background, color, 0.45) for color in POINT_COLORS])[levels]
            )
        elif palette.depth == 256:
            canvas.fill_pixels(np.array(BACKGROUND_COLORS)[levels])
        else:
            canvas.draw_chars(TEXTURES[levels[::2]], palette.muted)

    def draw_legend(self, canvas: Canvas, name: str) -> Canvas:
        """Draw the scale, titled `name`, on the last row of `canvas`, and return the canvas above it."""
        line, muted = canvas[-1:], self.palette.muted
        x = line.write_text(0, 0, name, muted, max_width=canvas.width // 3)
        x = line.write_text(x + 2, 0, format_scale_value(self.low), muted) + 1
        level_markers = self.build_markers(
            self.low + (np.arange(len(POINT_COLORS)) + 0.5) / len(POINT_COLORS) * (self.high - self.low)
        )
        for glyph, color in zip(level_markers.glyphs.tolist(), level_markers.colors.tolist(), strict=True):
            x = line.write_text(x, 0, glyph.replace("●", "██"), color)
        line.write_text(x + 1, 0, format_scale_value(self.high), muted)
        return canvas[:-1]
