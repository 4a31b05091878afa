"""The base class of the panels that are drawn on a canvas."""

from tui.plots.canvas_widget import CanvasWidget
from tui.state.run_watcher import RunSnapshot


class Panel(CanvasWidget):
    """Draws a snapshot of one run, optionally compared with the previous run."""

    snapshot: RunSnapshot
    previous_snapshot: RunSnapshot | None = None

    @property
    def is_blank(self) -> bool:
        return not hasattr(self, "snapshot")

    def show_snapshot(self, snapshot: RunSnapshot, previous_snapshot: RunSnapshot | None) -> int:
        """Draw `snapshot`. Returns the estimated number of bytes sent to the terminal."""
        self.snapshot, self.previous_snapshot = snapshot, previous_snapshot
        return self.redraw_canvas()

    def set_content_height(self, line_count: int) -> None:
        """Set the height to `line_count` plus the border, only if it differs: setting a style triggers a layout."""
        if not self.styles.height or self.styles.height.value != line_count + 2:
            self.styles.height = line_count + 2

    def format_split_name(self, split: str) -> str:
        """Return the name `split`, abbreviated if the panel is narrow."""
        return split if self.size.width >= 38 else split[:5]
