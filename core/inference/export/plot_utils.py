"""Shared matplotlib code of the figures: style, file output, and class colours and markers."""

import colorsys
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from core import files
from core.errors import InputError, import_extra

FIGURE_SUFFIXES = (".png", ".svg", ".pdf")
# The Okabe-Ito palette, distinguishable under the common kinds of colour blindness.
OKABE_ITO_COLORS = ("0072b2", "e69f00", "009e73", "cc79a7", "56b4e9", "d55e00", "8c7a00", "555555")
MARKERS = "o^sDvP<>ph"
MAX_LEGEND_ENTRY_COUNT = 16
CJK_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "Source Han Sans",
    "WenQuanYi Zen Hei",
    "Droid Sans Fallback",
    "Arial Unicode MS",
)
MISSING_GLYPH_PATTERN = r"Glyph (\d+) .* missing"
RC_PARAMS = {
    "text.parse_math": False,  # a class name may contain dollar signs, as in "$5 to $10"
    "svg.fonttype": "none",  # store text as text, so that a viewer can substitute fonts for missing glyphs
    "pdf.fonttype": 42,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.linewidth": 0.6,
    "legend.frameon": False,
    "figure.titlesize": 10,
    "savefig.dpi": 300,
}


@contextmanager
def open_figure(path: Path, width: float, height: float) -> Iterator[Any]:
    """Yield a figure of `width` by `height` inches and save it to `path` on exit. Does not use pyplot's state."""
    if path.suffix.lower() not in FIGURE_SUFFIXES:
        raise InputError(f"Cannot tell the format of {path.name}. End its name in .png, .svg or .pdf.")
    figure_module, style_module, font_manager = (
        import_extra(f"matplotlib.{module}", "figures") for module in ("figure", "style", "font_manager")
    )
    installed_fonts = set(font_manager.get_font_names())
    families = ["DejaVu Sans", *(name for name in CJK_FONTS if name in installed_fonts)]
    with style_module.context(["default", RC_PARAMS, {"font.family": families}]):
        figure = figure_module.Figure((width, height), layout="constrained")
        yield figure
        with files.write_user_file(path) as temporary_path:
            figure.savefig(temporary_path)


def report_missing_glyphs(draw: Callable[[Any, Path], None]) -> Callable[[Any, Path], str | None]:
    """Decorate `draw` to return a message if the installed fonts lack some of the figure's characters."""

    def draw_and_check(directory: Any, path: Path) -> str | None:
        with warnings.catch_warnings(record=True) as caught_warnings:
            warnings.filterwarnings("always", MISSING_GLYPH_PATTERN)
            draw(directory, path)
        missing_characters = {
            chr(int(match[1])): None
            for warning in caught_warnings
            if (match := re.match(MISSING_GLYPH_PATTERN, str(warning.message)))
        }
        if not missing_characters or path.suffix.lower() == ".svg":
            return None
        return (
            f"Wrote {path}, but no font here has {''.join(missing_characters)[:8]}. For Chinese, Japanese and "
            "Korean, install "
            "Noto Sans CJK (fonts-noto-cjk on Debian) and delete matplotlib's cache. Or export as .svg."
        )

    return draw_and_check


def format_label(text: str, max_length: int = 28) -> str:
    """Collapse whitespace and control characters in `text` and truncate it to `max_length` characters."""
    text = re.sub(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff]+", " ", text)
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def make_palette(class_count: int) -> np.ndarray:
    """Return RGB colours in [0, 1], of shape (class_count, 3)."""
    if class_count <= len(OKABE_ITO_COLORS):
        return np.array([list(bytes.fromhex(color)) for color in OKABE_ITO_COLORS[:class_count]]) / 255
    return np.array(
        [
            colorsys.hsv_to_rgb(class_index / class_count, 0.75, 0.85 - 0.25 * (class_index % 2))
            for class_index in range(class_count)
        ]
    )


def scatter_classes(
    axes: Any, points: np.ndarray, class_indices: np.ndarray, is_misclassified: np.ndarray, class_names: list[str]
) -> None:
    """Plot `points`, of shape (rows, 2), with a colour and marker for each of `class_indices`, and add a legend.

    Points where `is_misclassified` is true are circled.
    """
    marker_size, palette = float(np.clip(700 / len(points) ** 0.62, 2, 60)), make_palette(len(class_names))
    style = {
        "s": marker_size,
        "linewidths": 0.3 * (marker_size > 5),
        "edgecolors": "white",
        "rasterized": len(points) > 5000,
    }
    legend_entries = []
    for class_index in np.unique(class_indices):
        name, color = (
            ("unlabelled", "0.65")
            if class_index < 0
            else (format_label(class_names[class_index]), palette[class_index])
        )
        marker = "." if class_index < 0 else MARKERS[class_index % len(MARKERS)]
        legend_entries.append(
            (axes.scatter(*points[class_indices == class_index].T, color=color, marker=marker, zorder=2, **style), name)
        )
    legend_entries = legend_entries if len(legend_entries) <= MAX_LEGEND_ENTRY_COUNT else []
    if is_misclassified.any():
        style |= {
            "s": 2.4 * marker_size,
            "linewidths": min(0.7, marker_size / 28),
            "edgecolors": "black",
            "facecolors": "none",
        }
        legend_entries.append((axes.scatter(*points[is_misclassified].T, zorder=3, **style), "wrong"))
    if legend_entries:
        legend_options = {"loc": "upper left", "bbox_to_anchor": (1, 1), "handletextpad": 0.1}
        axes.legend(*zip(*legend_entries, strict=True), markerscale=(30 / marker_size) ** 0.5, **legend_options)


def scatter_values(
    axes: Any, points: np.ndarray, values: np.ndarray, limits: tuple[float, float], colorbar_label: str
) -> Any:
    """Plot `points` coloured by `values` within `limits`, grey where NaN, with a colour bar. Return its norm."""
    marker_size = float(np.clip(700 / len(points) ** 0.62, 2, 60))
    style = {
        "s": marker_size,
        "linewidths": 0.3 * (marker_size > 5),
        "edgecolors": "white",
        "rasterized": len(points) > 5000,
    }
    axes.scatter(*points[np.isnan(values)].T, color="0.65", marker=".", zorder=2, **style)
    collection = axes.scatter(*points.T, c=values, vmin=limits[0], vmax=limits[1], zorder=2, **style)
    axes.figure.colorbar(collection, ax=axes, label=format_label(colorbar_label))
    return collection.norm
