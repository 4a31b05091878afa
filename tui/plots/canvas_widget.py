"""The widget that displays a canvas. It repaints only changed rows, which keeps a remote terminal responsive."""

from typing import TYPE_CHECKING

from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from tui.plots.palette import TRUECOLOR, Palette

if TYPE_CHECKING:
    from tui.plots.canvas import Canvas


class CanvasWidget(Widget):
    """Base class of the widgets that draw on a Canvas. Subclasses implement `draw_canvas`."""

    ALLOW_SELECT = False
    _strips: list[Strip] = []

    @property
    def palette(self) -> Palette:
        return Palette.from_app(self.app)

    @property
    def is_blank(self) -> bool:
        """Whether there is nothing to draw. While True, numpy is not imported."""
        return False

    @property
    def canvas_size(self) -> Size:
        return self.size

    def draw_canvas(self, canvas: "Canvas") -> None:
        """Draw the widget's content on the blank `canvas`."""
        raise NotImplementedError

    def redraw_canvas(self) -> int:
        """Draw again and refresh the changed rows. Return an estimate of the bytes sent to the terminal."""
        (width, height), previous_strips = self.canvas_size, self._strips
        self._strips = []
        if width and height and not self.is_blank:
            from tui.plots.canvas import Canvas

            self.draw_canvas(canvas := Canvas.create_blank(width, height))
            self._strips = canvas.to_strips(self.rich_style)
        if len(previous_strips) != len(self._strips):
            self.refresh()
        changed_rows = [y for y, strip in enumerate(self._strips) if previous_strips[y : y + 1] != [strip]]
        if changed_rows:
            self.refresh(*(Region(0, y, width, 1) for y in changed_rows))
        escape_bytes = 42 if self.palette.depth == TRUECOLOR else 26
        return sum((len(self._strips[y]) + 1) * escape_bytes + len(self._strips[y].text.encode()) for y in changed_rows)

    def render_line(self, y: int) -> Strip:
        return self._strips[y] if y < len(self._strips) else Strip.blank(self.size.width, self.rich_style)

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.call_after_refresh(self.redraw_canvas))

    def on_resize(self) -> None:
        if not self._strips or (self._strips[0].cell_length, len(self._strips)) != self.canvas_size:
            self.redraw_canvas()
