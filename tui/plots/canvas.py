"""A rectangle of terminal cells stored in arrays, so that a plot takes a few array operations."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from rich.cells import cell_len
from rich.color import Color
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from tui.plots.palette import DEFAULT_COLOR
from tui.text import sanitize_text

BOLD, REVERSE = 1, 2


@lru_cache(4096)
def _build_style(base_style: Style, foreground: int, background: int, style_flags: int) -> Style:
    color, bgcolor = (None if rgb == DEFAULT_COLOR else Color.parse(f"#{rgb:06x}") for rgb in (foreground, background))
    return base_style + Style(
        color=color, bgcolor=bgcolor, bold=bool(style_flags & BOLD) or None, reverse=style_flags >= REVERSE or None
    )


def _split_cells(text: str) -> list[str]:
    """Return one string per cell that `text` covers. A wide character is followed by an empty string."""
    text = sanitize_text(text).replace("\n", " ")
    if text.isascii():
        return list(text)
    cells: list[str] = []
    for character in text:
        if width := cell_len(character):
            cells += [character, ""][:width]
        elif cells and character not in "\u200d\ufe0f":  # terminals disagree on the width of sequences with these two
            cells[-1 if cells[-1] else -2] += character
    return cells


@dataclass(frozen=True)
class Canvas:
    """Characters, colours (0xRRGGBB or DEFAULT_COLOR) and style flags, each of shape (height, width)."""

    chars: np.ndarray
    foreground: np.ndarray
    background: np.ndarray
    style_flags: np.ndarray

    @classmethod
    def create_blank(cls, width: int, height: int) -> "Canvas":
        """Return a canvas of `width` by `height` spaces in the default colours."""
        shape = height, width
        return cls(
            np.full(shape, " ", "U3"),
            np.full(shape, DEFAULT_COLOR),
            np.full(shape, DEFAULT_COLOR),
            np.zeros(shape, int),
        )

    @property
    def width(self) -> int:
        return self.chars.shape[1]

    @property
    def height(self) -> int:
        return self.chars.shape[0]

    def __getitem__(self, window: slice | tuple[slice, slice]) -> "Canvas":
        """Return a view of the rows, or rows and columns, in `window`. Drawing on the view modifies this canvas."""
        return Canvas(self.chars[window], self.foreground[window], self.background[window], self.style_flags[window])

    def write_text(
        self,
        x: int,
        y: int,
        text: str,
        foreground: int = DEFAULT_COLOR,
        style_flags: int = 0,
        max_width: int | None = None,
    ) -> int:
        """Write `text` at column `x` of row `y`, and return the column after it.

        Control characters are replaced. Text beyond `max_width` cells or the edge is truncated with an ellipsis.
        """
        x = max(x, 0)
        max_width = self.width - x if max_width is None else min(max_width, self.width - x)
        if max_width <= 0 or not 0 <= y < self.height:
            return x
        if len(cells := _split_cells(text)) > max_width:
            cells = [*cells[: max_width - 1 if cells[max_width - 1] else max_width - 2], "…"]
        span = y, slice(x, x + len(cells))
        self.chars[span], self.foreground[span], self.style_flags[span] = cells, foreground, style_flags
        return x + len(cells)

    def write_right_aligned(
        self, end: int, y: int, text: str, foreground: int = DEFAULT_COLOR, style_flags: int = 0
    ) -> int:
        """Write `text` so that it ends before column `end` of row `y`, and return its first column."""
        start = max(end - cell_len(text), 0)
        self.write_text(start, y, text, foreground, style_flags, end - start)
        return start

    def write_first_fitting(self, y: int, alternatives: list[str], foreground: int = DEFAULT_COLOR) -> None:
        """Write the first of `alternatives` that fits row `y`, or else the last."""
        self.write_text(
            0, y, next((text for text in alternatives if cell_len(text) <= self.width), alternatives[-1]), foreground
        )

    def draw_chars(self, chars: np.ndarray, foreground: int | np.ndarray) -> None:
        """Draw `chars` in `foreground`, keeping the backgrounds. Spaces are transparent."""
        is_opaque = chars != " "
        np.copyto(self.chars, chars, where=is_opaque)
        np.copyto(self.foreground, foreground, where=is_opaque)

    def fill_pixels(self, pixels: np.ndarray) -> None:
        """Paint `pixels`, colours of shape (2 * height, width), as half blocks.

        Only a lower one may be DEFAULT_COLOR.
        """
        upper, lower = pixels[::2], pixels[1::2]
        self.background[:] = lower
        self.draw_chars(np.where(upper == lower, " ", "▀"), upper)

    def to_strips(self, base_style: Style) -> list[Strip]:
        """Return one Textual Strip per row, with the cells' styles applied over `base_style`."""
        # A space shows no foreground, so it inherits the previous cell's. That halves the escape codes sent.
        visible_columns = np.where((self.chars != " ") | (self.style_flags >= REVERSE), np.arange(self.width), 0)
        foreground = np.take_along_axis(self.foreground, np.maximum.accumulate(visible_columns, axis=1), axis=1)
        cell_styles = np.stack([foreground, self.background, self.style_flags], axis=-1)
        is_style_start = np.ones(foreground.shape, bool)
        is_style_start[:, 1:] = (cell_styles[:, 1:] != cell_styles[:, :-1]).any(axis=-1)
        strips = []
        for chars, row_styles, row_style_starts in zip(self.chars.tolist(), cell_styles, is_style_start, strict=True):
            starts = np.flatnonzero(row_style_starts).tolist()
            runs = zip(starts, [*starts[1:], self.width], row_styles[row_style_starts].tolist(), strict=True)
            strips.append(
                Strip(
                    [
                        Segment("".join(chars[start:end]), _build_style(base_style, *style_values))
                        for start, end, style_values in runs
                    ],
                    self.width,
                )
            )
        return strips
