"""Renders the app's screen as an image. A PNG looks the same everywhere, whereas an SVG depends on fonts."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont
from rich.cells import cell_len
from textual.app import App

OUTPUT_DIRECTORY = Path(__file__).parent
FONT_DIRECTORY = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
CELL_WIDTH, CELL_HEIGHT, FONT_SIZE, MARGIN = 9, 18, 15, 6
BRAILLE_DOT_POSITIONS = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]  # (x, y) by bit


@cache
def _render_glyph(character: str, bold: bool) -> Image.Image:
    """Return the mask of `character`. Blocks and braille are drawn as shapes, to fill the cell as in a terminal."""
    mask = Image.new("L", (CELL_WIDTH * cell_len(character), CELL_HEIGHT))
    draw, code_point = ImageDraw.Draw(mask), ord(character)
    if 0x2800 <= code_point <= 0x28FF:
        for x, y in (position for bit, position in enumerate(BRAILLE_DOT_POSITIONS) if code_point >> bit & 1):
            left, top = 2 + 4 * x, 1 + round(4.5 * y)
            draw.rectangle((left, top, left + 1, top + 1), 255)
    elif character == "▀":
        draw.rectangle((0, 0, CELL_WIDTH, CELL_HEIGHT // 2 - 1), 255)
    elif "▁" <= character <= "█":
        draw.rectangle((0, CELL_HEIGHT - round(CELL_HEIGHT * (code_point - 0x2580) / 8), CELL_WIDTH, CELL_HEIGHT), 255)
    else:
        name = "DejaVuSansMono-Bold" if bold and code_point < 0x2500 else "DejaVuSansMono"
        font = ImageFont.truetype(FONT_DIRECTORY / f"{name}.ttf", FONT_SIZE)
        draw.text((0, 14), character, 255, font, anchor="ls")
    return mask


def render_screen(app: App) -> Image.Image:
    """Render the current screen of `app` as an RGB image."""
    theme = app.current_theme
    size = app.size.width * CELL_WIDTH + 2 * MARGIN, app.size.height * CELL_HEIGHT + 2 * MARGIN
    image = Image.new("RGB", size, theme.background)
    lines = app.screen._compositor.render_strips()
    for row, line in enumerate(lines):
        x, y = MARGIN, MARGIN + row * CELL_HEIGHT
        for text, style, _ in line:
            foreground = style.color.get_truecolor().hex if style and style.color else theme.foreground
            background = style.bgcolor.get_truecolor().hex if style and style.bgcolor else theme.background
            if style and style.reverse:
                foreground, background = background, foreground
            image.paste(background, (x, y, x + CELL_WIDTH * cell_len(text), y + CELL_HEIGHT))
            for character in text:
                if character.strip() and cell_len(character):
                    image.paste(foreground, (x, y), _render_glyph(character, bool(style and style.bold)))
                x += CELL_WIDTH * cell_len(character)
    return image


def _to_indexed_color(image: Image.Image) -> Image.Image:
    return image.quantize(255, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)


def save_screenshot(app: App, name: str, output_directory: Path = OUTPUT_DIRECTORY) -> None:
    """Save the current screen of `app` as `name`.png in `output_directory`."""
    _to_indexed_color(render_screen(app)).save(output_directory / f"{name}.png", optimize=True)


def save_animation(frames: Sequence[tuple[Image.Image, int]], path: Path) -> None:
    """Save `frames`, (image, milliseconds) pairs, as a GIF at `path`. A shared palette keeps it small."""
    width, height = frames[0][0].size
    sheet = Image.new("RGB", (width, height * len(frames)))
    for index, (image, _) in enumerate(frames):
        sheet.paste(image, (0, index * height))
    sheet = _to_indexed_color(sheet)
    first_frame, *other_frames = (
        sheet.crop((0, index * height, width, (index + 1) * height)) for index in range(len(frames))
    )
    durations_ms = [duration_ms for _, duration_ms in frames]
    first_frame.save(path, save_all=True, append_images=other_frames, duration=durations_ms, loop=0, optimize=True)
