"""Colours and glyphs for each colour depth. Automatic downgrading would map distinct classes to one grey.

A colour is an int, 0xRRGGBB. At depths 256 and 16 they are entries of the terminal's colour table, so they
are displayed unchanged.
"""

from dataclasses import dataclass
from functools import lru_cache
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from textual.app import App
from textual.color import Color

TRUECOLOR = 2**24
DEFAULT_COLOR = -1  # the widget's own foreground or background
GLYPHS = "●▲■◆▼★○△□◇" + "".join(letter for letter in ascii_lowercase + ascii_uppercase if letter not in "xXoO")
TEXTURES = "·╱─╲│:~+'="  # fill the class regions when there are too few colours for tints
ERROR_GLYPH, SELECTED_GLYPH, UNLABELLED_GLYPH = "✕", "◉", "∙"

# By (depth, is dark): the class colours, then muted text, faint lines, accent and error.
_COLORS = {
    (TRUECOLOR, True):
        "56b4e9 f5a031 3dd68c f07cc3 ede15b a58bff ff6b5e 5ee6e0 b5d96b d0a88c  949ba6 474d57 7cc4ff ff6b6b",
    (TRUECOLOR, False):
        "0a6ebd d2690a 0b8a4f c2318c 8f8400 6a45d9 cf2a20 008b94 5c7f12 8a5a3c  5f6670 b4b9c0 0a5fad c01c1c",
    (256, True): "5fafff ffaf00 5fff87 ff87d7 ffff5f af87ff ff5f5f 5fffff afd75f d7af87  949494 4e4e4e 87d7ff ff5f5f",
    (256, False): "005fd7 d75f00 008700 d70087 878700 5f00d7 d70000 008787 5f8700 875f5f  626262 b2b2b2 005faf d70000",
    (16, True): "55ffff ffff55 55ff55 ff55ff ff5555 5555ff ffffff  aaaaaa 555555 55ffff ff5555",
    (16, False): "0000aa aa0000 00aa00 aa00aa aa5500 00aaaa 000000  555555 aaaaaa 0000aa aa0000",
}  # fmt: skip
# The 256-colour table has one dim tint per class and no gradient. The last is for low confidence.
_TINTS = {
    True: "00005f 875f00 005f00 87005f 5f5f00 5f00af 5f0000 005f5f 5f875f 875f5f  262626",
    False: "afd7ff ffd7af afffaf ffd7ff ffffaf d7afff ffafaf afffff d7ffaf d7d7af  e4e4e4",
}


def _parse_colors(hex_codes: str) -> tuple[int, ...]:
    return tuple(int(hex_code, 16) for hex_code in hex_codes.split())


def blend_colors(start: int, end: int, fraction: float) -> int:
    """Interpolate linearly from colour `start` to colour `end` by `fraction`, from 0 to 1."""
    return sum(
        round((start >> shift & 255) * (1 - fraction) + (end >> shift & 255) * fraction) << shift
        for shift in (0, 8, 16)
    )


@dataclass(frozen=True)
class Palette:
    """The plot colours for one colour depth and theme."""

    depth: int  # TRUECOLOR, 256, 16, or 0 for no colour
    background: int
    class_colors: tuple[int, ...] = (DEFAULT_COLOR,)
    muted: int = DEFAULT_COLOR
    faint: int = DEFAULT_COLOR
    accent: int = DEFAULT_COLOR
    error: int = DEFAULT_COLOR
    tints: tuple[tuple[int, ...], ...] = ()  # per class colour, backgrounds from low to high confidence

    @classmethod
    @lru_cache
    def from_depth(cls, depth: int, is_dark: bool, background: int) -> "Palette":
        """Return the palette for `depth` colours on a dark or light `background`."""
        if not depth:
            return cls(depth, background)
        *class_colors, muted, faint, accent, error = _parse_colors(_COLORS[depth, is_dark])
        tints: tuple[tuple[int, ...], ...] = ()
        if depth == TRUECOLOR:
            fractions = (0.11, 0.18, 0.25, 0.32)
            tints = tuple(
                tuple(blend_colors(background, color, fraction) for fraction in fractions) for color in class_colors
            )
        elif depth == 256:
            *class_tints, uncertain_tint = _parse_colors(_TINTS[is_dark])
            tints = tuple((uncertain_tint, tint, tint, tint) for tint in class_tints)
        return cls(depth, background, tuple(class_colors), muted, faint, accent, error, tints)

    @classmethod
    def from_app(cls, app: App[Any]) -> "Palette":
        """Return the palette for the terminal and theme of `app`.

        A headless app, as for screenshots, has truecolour.
        """
        color_system = "truecolor" if app.is_headless else app.console.color_system
        depth = 0 if app.no_color or not color_system else {"truecolor": TRUECOLOR, "256": 256}.get(color_system, 16)
        red, green, blue = Color.parse(app.theme_variables["background"]).rgb
        return cls.from_depth(depth, app.current_theme.dark, red << 16 | green << 8 | blue)

    def get_color(self, label: int) -> int:
        """Return the colour of class index `label`. A negative index means unlabelled."""
        return self.muted if label < 0 else self.class_colors[label % len(self.class_colors)]

    def get_glyph(self, label: int) -> str:
        """Return the glyph of class index `label`. A negative index means unlabelled."""
        return UNLABELLED_GLYPH if label < 0 else GLYPHS[label % len(GLYPHS)]

    def get_texture(self, label: int) -> str:
        """Return the character that fills the region of class `label`, or "" if the palette has tints."""
        return "" if self.tints else TEXTURES[label % len(TEXTURES)]
