import re
from pathlib import Path

import numpy as np
import pytest
from rich.cells import cell_len
from rich.color import Color, ColorSystem
from rich.style import Style

import tui
from tui.plots.axes import Axes
from tui.plots.braille import draw_segments
from tui.plots.canvas import Canvas
from tui.plots.markers import build_class_legend, draw_legend
from tui.plots.palette import TRUECOLOR, Palette
from tui.plots.shading import paint_regions

COLOR_SYSTEMS = {TRUECOLOR: ColorSystem.TRUECOLOR, 256: ColorSystem.EIGHT_BIT, 16: ColorSystem.STANDARD}
PALETTE = Palette.from_depth(TRUECOLOR, True, 0x121212)
parametrize_palettes = pytest.mark.parametrize(
    "palette",
    [
        Palette.from_depth(depth, paper < 0x888888, paper)
        for depth in (TRUECOLOR, 256, 16, 0)
        for paper in (0x121212, 0xFFFFFF)
    ],
    ids=lambda palette: f"{palette.depth}-on-{palette.background:06x}",
)


def render_lines(canvas):
    return [strip.text for strip in canvas.to_strips(Style())]


def get_ansi_codes(palette, color):
    """Return the ANSI codes that Rich emits for `color` on a terminal with the colour depth of `palette`."""
    if color < 0:
        return None
    return (
        Color.parse(f"#{color:06x}").downgrade(COLOR_SYSTEMS.get(palette.depth, ColorSystem.TRUECOLOR)).get_ansi_codes()
    )


@parametrize_palettes
def test_classes_stay_distinct_on_the_terminal(palette):
    assert len({palette.get_glyph(label) for label in range(-1, 40)}) == 41
    if palette.depth:
        assert (
            len(
                {
                    get_ansi_codes(palette, color)
                    for color in [*map(palette.get_color, range(-1, 7)), palette.background]
                }
            )
            == 9
        )


@parametrize_palettes
@pytest.mark.parametrize("confidence", [0.05, 1.0])
def test_regions_stay_distinct_on_the_terminal(palette, confidence):
    canvas = Canvas.create_blank(14, 1)
    paint_regions(canvas, palette, np.tile(np.repeat(range(7), 2), (2, 1)), np.full((2, 14), confidence))
    assert len({(canvas.chars[0, x], get_ansi_codes(palette, canvas.background[0, x])) for x in range(0, 14, 2)}) == 7


def test_points_are_drawn_in_their_cells_and_keep_the_region_background():
    canvas = Canvas.create_blank(40, 13)
    axes = Axes(canvas, (0, 34, 0, 10)).draw_frame(PALETTE)
    paint_regions(axes.area, PALETTE, np.zeros((20, 34), int), np.ones((20, 34)))
    axes.draw_scatter(np.array([[0.5, 9.5], [33.5, 0.5], [33.4, 0.4], [99, 0]]), np.array(list("●■▲◆")), np.arange(4))
    assert render_lines(canvas)[1] == "  10┤●" + " " * 33 + "│"
    assert render_lines(canvas)[10] == "   0┤" + " " * 33 + "▲│"
    assert axes.area.foreground[-1, -1] == 2
    assert (axes.area.background == PALETTE.tints[0][-1]).all()


@pytest.mark.parametrize("extent", [(0, 5, 0, 1), (0, 5, 1, 1), (0, 5, np.nan, np.inf), (0, 5, -1e300, 1e300)])
def test_values_that_would_abort_plotext_never_reach_it(extent):
    axes = Axes(Canvas.create_blank(40, 12), extent).draw_frame(PALETTE)
    axes.draw_line(np.arange(6.0), np.array([0.5, np.nan, 1e38, -np.inf, -1e300, 0.5]), 0)
    axes.draw_scatter(np.array([[np.nan, 0], [1e300, 1]]), np.array(["●", "●"]), np.zeros(2, int))
    assert (axes.area.chars != " ").any(axis=0).all()
    assert "●" not in axes.area.chars


def test_one_module_imports_plotext():
    sources = Path(tui.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if re.search("(import|from) plotext", path.read_text())] == ["axes.py"]


def test_a_segment_is_clipped_to_the_plot_area():
    canvas = Canvas.create_blank(4, 2)
    starts, ends = np.array([[-1e9, 0.99], [5, 5]]), np.array([[1e9, 0.99], [6, 6]])
    draw_segments(Axes(canvas, (0, 1, 0, 1)), starts, ends, 0)
    assert render_lines(canvas) == ["⠉⠉⠉⠉", "    "]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[/b]\x1b[2J", "[/b]�[2J"),
        ("much too long", "much to…"),
        ("日本語の名前", "日本語… "),
        ("e\u0301\nx", "e\u0301 x     "),
    ],
)
def test_any_text_fills_exactly_its_cells(text, expected):
    canvas = Canvas.create_blank(8, 1)
    canvas.write_text(0, 0, text)
    assert render_lines(canvas) == [expected]
    assert cell_len(expected) == 8


def test_a_legend_counts_omitted_classes():
    canvas = Canvas.create_blank(40, 16)
    draw_legend(canvas, PALETTE, build_class_legend(PALETTE, [f"kind{number}" for number in range(40)]))
    text = "".join(render_lines(canvas))
    assert text.count("kind") + int(re.search(r"\+(\d+)", text)[1]) == 40
