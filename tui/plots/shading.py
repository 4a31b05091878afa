"""Filled areas, class regions and heatmaps, adapted to the terminal's colour depth."""

import numpy as np

from tui.plots.canvas import Canvas
from tui.plots.palette import TEXTURES, TRUECOLOR, Palette, blend_colors

SHADES = np.array(list(" ░▒▓█"))


def paint_regions(canvas: Canvas, palette: Palette, classes: np.ndarray, confidence: np.ndarray) -> None:
    """Paint decision regions. `classes` and `confidence` (0 to 1) have shape (2 * height, width).

    Confidence has only four bands, because each colour change along a row costs an escape code.
    """
    # Below truecolour the lowest band shows no class, so it must not cover the plot of a low-confidence model.
    low_threshold = 0.2 if palette.depth == TRUECOLOR else min(0.2, float(np.median(confidence)) / 2)
    bands = np.digitize(confidence, (low_threshold, 0.5, 0.8))
    if palette.tints:
        canvas.fill_pixels(np.array(palette.tints)[classes % len(palette.tints), bands])
    else:
        textures = np.array(list(TEXTURES))[classes[::2] % len(TEXTURES)]
        rows, columns = np.indices(textures.shape)
        # A checkerboard keeps the points drawn over it readable.
        is_textured = (bands[::2] > 0) & ((columns + rows) % 2 == 0)
        canvas.draw_chars(
            np.where(is_textured, textures, " "),
            np.array(palette.class_colors)[classes[::2] % len(palette.class_colors)],
        )


def compute_heat_color(palette: Palette, color: int, intensity: float, max_opacity: float = 1.0) -> int:
    """Blend `color` into the background by `intensity` (0 to 1), up to `max_opacity`."""
    return blend_colors(palette.background, color, 0.08 + (max_opacity - 0.08) * intensity)


def paint_heatmap(canvas: Canvas, palette: Palette, intensities: np.ndarray, color: int) -> None:
    """Paint `intensities` (0 to 1), of shape (2 * height, width), on `canvas` in `color`."""
    if palette.depth == TRUECOLOR:
        ramp = np.array([compute_heat_color(palette, color, intensity, 0.9) for intensity in np.linspace(0, 1, 6)])
        canvas.fill_pixels(ramp[np.rint(intensities * 5).astype(int)])
    else:
        shades = SHADES[np.rint((intensities[::2] + intensities[1::2]) * 2).astype(int)]
        canvas.draw_chars(np.where(shades == " ", "·", shades), np.where(shades == " ", palette.faint, color))
