"""The dialog that saves the list shown in the Nodes view."""

import asyncio
from typing import TYPE_CHECKING

import numpy as np
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widgets import Static

from core.errors import GraphlearnError, InputError
from core.storage.run import RunDirectory
from core.storage.study import StudyDirectory
from tui.screens.base import Dialog, make_enter_binding
from tui.screens.dialogs import make_dialog_box, write_after_confirmation
from tui.state.sources import make_file_stem
from tui.widgets.chrome import to_content
from tui.widgets.inputs import LineInput, PathInput

if TYPE_CHECKING:
    from core.inspection.review_list import ReviewList


class SaveListDialog(Dialog[None]):
    """Prompts for a row count and an output path, and writes that many `rows` of `review_list`."""

    AUTO_FOCUS = "LineInput"
    DEFAULT_CSS = """
    SaveListDialog Horizontal { height: 1; Static { width: 12; padding-left: 1; } LineInput { width: 1fr; } }
    SaveListDialog #result { margin: 1 1 0 1; }
    """
    BINDINGS = [
        make_enter_binding("save", "save", "Write the file"),
        Binding("up", "app.focus_previous", show=False),
        Binding("down", "app.focus_next", show=False),
    ]

    def __init__(self, directory: RunDirectory | StudyDirectory, review_list: "ReviewList", rows: np.ndarray) -> None:
        super().__init__()
        self.directory, self.review_list, self.rows = directory, review_list, rows
        self.count_input = LineInput(placeholder=f"all {len(rows):,}", restrict=r"[0-9]{0,9}")
        self.path_input = PathInput()
        self.result_text = Static(
            to_content("A relative path is saved in the current working directory.", "$text-muted"), id="result"
        )

    def compose(self) -> ComposeResult:
        with make_dialog_box("Save the list", "↑↓ move · enter save · esc cancel"):
            yield Horizontal(Static("First rows"), self.count_input)
            yield Horizontal(Static("Save as"), self.path_input)
            yield self.result_text

    def on_mount(self) -> None:
        self.path_input.value = f"{make_file_stem(self.directory.record.data.name)}-list.csv"

    def _show_error(self, error: GraphlearnError) -> None:
        self.result_text.update(to_content(error, "$error"))

    def action_save(self) -> None:
        from core.io.writers import check_table_path, write_table

        rows = self.rows[: int(self.count_input.value) if self.count_input.value else None]

        async def write_list() -> None:
            await asyncio.to_thread(lambda: write_table(self.review_list.to_dataframe(rows), output_path))
            self.app.show_message(f"Wrote {len(rows):,} rows to {output_path}")
            self.submit_result(None)

        try:
            output_path = check_table_path(self.directory.check_output_path(self.path_input.value))
        except InputError as error:
            return self._show_error(error)
        return write_after_confirmation(self.app, output_path, "Saving", write_list, self._show_error)
