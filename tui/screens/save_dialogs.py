"""Dialogs that write exports, predictions and recommendations to files."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from core.errors import GraphlearnError, InputError
from core.inference.export.catalog import RECOMMENDATIONS, ExportEntry, list_available_exports
from core.storage.run import RunDirectory
from core.storage.study import StudyDirectory
from core.worker import calls
from tui.screens.base import Dialog, make_enter_binding
from tui.screens.dialogs import make_dialog_box, write_after_confirmation
from tui.state.sources import make_file_stem
from tui.widgets.chrome import to_content
from tui.widgets.inputs import PathInput
from tui.widgets.table import Column, Row, Table

MAX_PREVIEW_LINE_COUNT = 200


class SaveDialog(Dialog[None]):
    """Prompts for one of `exports` and an output path, and writes the file."""

    AUTO_FOCUS = "PathInput"
    BINDINGS = [
        make_enter_binding("save", "save", "Write the file"),
        Binding("up", "cursor(-1)", show=False),
        Binding("down", "cursor(1)", show=False),
    ]

    def __init__(self, heading: str, directory: RunDirectory | StudyDirectory, exports: Sequence[ExportEntry]) -> None:
        super().__init__()
        self.heading, self.directory = heading, directory
        self.exports = {export.name: export for export in exports}
        self.table, self.path_input, self.result_text = Table(), PathInput(), Static()
        self.table.can_focus = False
        self.stem = f"{make_file_stem(directory.record.data.name)}-{directory.short_label}"
        self.hint = to_content("A relative path is saved in the current working directory.", "$text-muted")

    def compose(self) -> ComposeResult:
        key_hints = "enter save · esc close"
        with make_dialog_box(self.heading, f"↑↓ choose · {key_hints}" if len(self.exports) > 1 else key_hints):
            yield self.table
            with Horizontal(id="path-row"):
                yield Static("Save as")
                yield self.path_input
            with VerticalScroll(id="result"):
                yield self.result_text

    def on_mount(self) -> None:
        self.app.start_worker()
        rows = [Row(name, [name, (export.summary, "muted")]) for name, export in self.exports.items()]
        self.table.styles.height = len(rows)
        self.table.show_rows([Column(), Column(min_width=10)], rows)

    def on_table_moved(self) -> None:
        export = self.exports[self.table.cursor_key]
        directory_prefix = "".join(self.path_input.value.rpartition("/")[:2])
        self.path_input.value = f"{directory_prefix}{self.stem}-{export.name}{export.suffix}"
        self.path_input.select_all()
        self._show_result(self.hint)

    def action_cursor(self, step: int) -> None:
        self.table.action_cursor(step)

    def _show_result(self, message: Content, text: str = "") -> None:
        """Show `message` and the exported `text`: over SSH, copying from the screen is the most reliable clipboard."""
        lines = text.splitlines()
        output_lines = [message, Content(""), *map(to_content, lines[:MAX_PREVIEW_LINE_COUNT])] if lines else [message]
        if len(lines) > MAX_PREVIEW_LINE_COUNT:
            output_lines.append(to_content(f"… and {len(lines) - MAX_PREVIEW_LINE_COUNT:,} more lines", "$text-muted"))
        self.result_text.update(Content("\n").join(output_lines))
        self.query_one(".dialog").set_class(bool(lines), "has-preview")
        self.table.styles.height = 1 if lines else len(self.exports)

    def action_save(self) -> None:
        export, text = self.exports[self.table.cursor_key], ""

        def show_error(error: GraphlearnError) -> None:
            self._show_result(to_content(error, "$error"), text)

        async def write_export() -> None:
            nonlocal text
            if export.is_text:
                text = await self.app.input_queue.send_call(calls.ExportArtifact(self.directory.id, export.name))
            call = calls.ExportArtifact(self.directory.id, export.name, str(output_path))
            self._show_result(to_content(await self.app.input_queue.send_call(call), "$success"), text)

        try:
            output_path = self.directory.check_output_path(self.path_input.value)
        except InputError as error:
            return show_error(error)
        return write_after_confirmation(self.app, output_path, "Saving", write_export, show_error)


class ExportDialog(SaveDialog):
    """Offers every export that is available for a run or a study."""

    def __init__(self, directory: RunDirectory | StudyDirectory) -> None:
        if not (exports := list_available_exports(directory)):
            raise InputError("There is nothing to export yet.")
        super().__init__("Export", directory, exports)


class PredictionsDialog(SaveDialog):
    """Saves the predictions of a run or a study."""

    def __init__(self, directory: RunDirectory | StudyDirectory) -> None:
        if not (exports := [export for export in list_available_exports(directory) if export.name == "predictions"]):
            raise InputError("There are no predictions yet. Wait for training to finish, or stop it.")
        super().__init__("Save predictions", directory, exports)


class RecommendationsDialog(SaveDialog):
    """Saves the recommendations for every node."""

    def __init__(self, directory: RunDirectory | StudyDirectory) -> None:
        super().__init__("Save recommendations", directory, [RECOMMENDATIONS])
