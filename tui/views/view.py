"""The base class and helpers of the views. A view draws its snapshots, side by side if there are several."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from textual.binding import Binding
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.widget import Widget

from core.data.metadata import SPLIT_NAMES
from core.inspection.frames import Frame, Scene
from core.worker.calls import NodeExplanation
from tui.plots.canvas import BOLD, Canvas
from tui.plots.canvas_widget import CanvasWidget
from tui.state.run_watcher import RunSnapshot

NO_LABELLED_ROW_MESSAGE = "None of the rows that are shown has a label."


def make_binding(keys: str, action: str, hint: str, tooltip: str) -> Binding:
    """Make a view's key binding. `hint` (a key and a word) appears below the view, and `tooltip` in the help."""
    return Binding(keys, action, hint, show=False, tooltip=tooltip)


def get_split_names(scene: Scene) -> list[str]:
    """Return the names of the splits that have rows in `scene`."""
    return [split for split_index, split in enumerate(SPLIT_NAMES) if (scene.split_assignment == split_index).any()]


def get_split_rows(scene: Scene, split: str) -> np.ndarray:
    """Return the indices of the rows of `scene` in `split`; "all" selects every row."""
    return (
        np.arange(len(scene.split_assignment))
        if split == "all"
        else np.flatnonzero(scene.split_assignment == SPLIT_NAMES.index(split))
    )


def format_sample_note(scene: Scene) -> str:
    """State the sample size if `scene` is a sample of the dataset; otherwise return ""."""
    return f"a sample of {len(scene.ids):,} of {scene.sample_count:,}" if len(scene.ids) < scene.sample_count else ""


def get_node_name(scene: Scene, row: int) -> str:
    """Return the name of `row` in `scene`, or its id if it has no name."""
    return (scene.names and scene.names[row]) or scene.ids[row]


def select_option(options: Sequence[Any], press_count: int) -> Any:
    """Return the option selected after `press_count` presses of a key that cycles through `options`."""
    return options[press_count % len(options)]


class View(CanvasWidget, can_focus=True):
    """A tab of the Training screen. Subclasses set `TITLE` and implement `draw_frame`."""

    DEFAULT_CSS = "View { width: 1fr; height: 1fr; }"
    TITLE: ClassVar[str]

    class Chose(Message):
        """Posted when the selected row, or its explanation, changes."""

        def __init__(self, row_id: str | None, explanation: NodeExplanation | None = None) -> None:
            super().__init__()
            self.row_id, self.explanation = row_id, explanation

    snapshots: Sequence[RunSnapshot] = ()  # the last is the current run
    headings: Sequence[str] = ()
    selected_id: str | None = None  # the id of the row to highlight
    explanation: NodeExplanation | None = None  # the explanation of that row, once the worker has returned it

    @classmethod
    def suits(cls, snapshot: RunSnapshot) -> bool:
        """Return whether this view applies to the run in `snapshot`."""
        return True

    @property
    def canvas_size(self) -> Size:
        """The parent pane's size, which is known before a newly opened view is laid out. This avoids a blank frame."""
        return self.parent.size if self.display and isinstance(self.parent, Widget) else Size()

    def get_tab_title(self, snapshot: RunSnapshot) -> str:
        """Return the title of this view's tab for the run in `snapshot`."""
        return self.TITLE

    def show_snapshots(
        self, snapshots: Sequence[RunSnapshot], headings: Sequence[str] = (), selected_id: str | None = None
    ) -> int:
        """Draw `snapshots` under their `headings`. Returns the estimated number of bytes sent to the terminal."""
        self.snapshots, self.headings, self.selected_id = snapshots, headings, selected_id
        return self.redraw_canvas()

    def render_hints(self, max_width: int) -> Content:
        """Render as many key hints as fit in `max_width` cells."""
        hints: list[Content] = []
        for binding in self.BINDINGS:
            if isinstance(binding, Binding) and binding.description and self.check_action(binding.action, ()):
                hint = Content(binding.description).stylize("bold $primary", 0, binding.description.index(" "))
                if Content("  ").join([*hints, hint]).cell_length <= max_width:
                    hints.append(hint)
        return Content("  ").join(hints)

    def find_selected_row(self, scene: Scene) -> int | None:
        """Return the index of the selected row in `scene`, or None if it is not there."""
        return (
            scene.ids.index(self.selected_id)
            if self.selected_id is not None and self.selected_id in scene.ids
            else None
        )

    def action_turn(self, option: str, press_count: int = 1) -> None:
        """Add `press_count` to the attribute named `option`. Each option counts key presses; see `select_option`."""
        setattr(self, option, getattr(self, option) + press_count)
        self.redraw_canvas()

    def on_mouse_scroll_down(self) -> None:
        self.handle_scroll(3)

    def on_mouse_scroll_up(self) -> None:
        self.handle_scroll(-3)

    def handle_scroll(self, line_count: int) -> None:
        """Handle a mouse-wheel scroll of `line_count` lines. Does nothing by default."""

    def draw_canvas(self, canvas: Canvas) -> None:
        snapshot_count = len(self.snapshots)
        if snapshot_count == 1:
            self.draw_run(canvas, self.snapshots[0])
        elif snapshot_count:
            # Choose the grid whose panes hold the largest square. Cells are taller than wide, and text takes four rows
            # of each pane.
            column_count = max(
                range(1, snapshot_count + 1),
                key=lambda c: min(canvas.width / c, 2.5 * (canvas.height / -(-snapshot_count // c) - 4)),
            )
            width = (canvas.width + 1) // column_count
            height = canvas.height // math.ceil(snapshot_count / column_count)
            for index, (snapshot, heading) in enumerate(zip(self.snapshots, self.headings, strict=True)):
                y, x = index // column_count * height, index % column_count * width
                pane = canvas[y : y + height, x : x + max(width - 1, 0)]
                pane.write_text(0, 0, heading, style_flags=BOLD)
                self.draw_run(pane[1:], snapshot)

    def draw_run(self, canvas: Canvas, snapshot: RunSnapshot) -> None:
        """Draw the frame of `snapshot` on `canvas`, or a message that says why it cannot be drawn."""
        if canvas.width < 12 or canvas.height < 4:
            self.draw_message(canvas, "No room")
        elif snapshot.scene is None or snapshot.frame is None:
            self.draw_message(canvas, self.describe_missing_frame(snapshot))
        elif not self.suits(snapshot):
            self.draw_message(canvas, f"This run has no {self.TITLE} view.")
        else:
            self.draw_frame(canvas, snapshot, snapshot.scene, snapshot.frame)

    @staticmethod
    def describe_missing_frame(snapshot: RunSnapshot | None) -> str:
        """Return the message to show while `snapshot` has no frame."""
        if snapshot and not snapshot.state.is_active:
            return "This run ended before its first frame."
        return f"{snapshot.phase.name}…" if snapshot and snapshot.phase else "Preparing the data and the model…"

    def draw_frame(self, canvas: Canvas, snapshot: RunSnapshot, scene: Scene, frame: Frame) -> None:
        """Draw one recorded `frame` of the run in `snapshot` on `canvas`."""
        raise NotImplementedError

    def draw_message(self, canvas: Canvas, message: str) -> None:
        """Draw `message`, wrapped and centred, on `canvas`."""
        lines = textwrap.wrap(message, max(canvas.width - 2, 1))
        for y, line in enumerate(lines, max((canvas.height - len(lines)) // 2, 0)):
            canvas.write_text((canvas.width - len(line)) // 2, y, line, self.palette.muted)
