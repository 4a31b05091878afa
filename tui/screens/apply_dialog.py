"""The dialog that runs inference on new files with a run's model or a study's best model."""

from textual.app import ComposeResult
from textual.widgets import Static

from core.errors import GraphlearnError, InputError
from core.settings.declarations import DeclaredSettings, declare_setting
from core.settings.source import Source
from core.storage.run import RunDirectory
from core.storage.study import StudyDirectory
from core.worker.calls import PredictDataset
from tui.screens.base import Dialog, make_enter_binding
from tui.screens.dialogs import make_dialog_box, write_after_confirmation
from tui.state.sources import get_source_values
from tui.widgets.chrome import to_content
from tui.widgets.form import Field, Form
from tui.widgets.inputs import PathInput

FILE_SETTINGS = ("dataset", "nodes", "features")


class OutputSettings(DeclaredSettings):
    """The declarations of the fields that do not name input files."""

    save_as: str = declare_setting("", "The file to write: .csv or .parquet.", "Output")
    allow_drift: bool = declare_setting(False, "Predict although a column is far outside its training range.", "Output")


class ApplyDialog(Dialog[None]):
    """Prompts for input files and an output path, and writes the predictions."""

    AUTO_FOCUS = "PathInput"
    BINDINGS = [make_enter_binding("apply", "predict", "Predict for these files")]

    def __init__(self, directory: RunDirectory | StudyDirectory) -> None:
        """Prompt for the same kinds of file that `directory` was trained on; they are read with its schema."""
        super().__init__()
        source = get_source_values(directory)
        fields = [
            Field(Source.get_declarations()[name], PathInput, "")
            for name in FILE_SETTINGS
            if name in ("dataset", *source)
        ]
        declarations = OutputSettings.get_declarations()
        fields += [
            Field(declarations["save_as"], PathInput, ""),
            Field(declarations["allow_drift"], placeholder="false", text="false"),
        ]
        self.directory, self.result_text = directory, Static()
        self.form = Form(fields, value_fraction=0.45)

    def compose(self) -> ComposeResult:
        with make_dialog_box("Predict for other files", "enter predict · esc close"):
            yield self.form
            yield self.result_text

    def on_mount(self) -> None:
        self.app.start_worker()
        self.form.show_values(dict.fromkeys(self.form.fields) | {"save_as": "predictions.csv"}, {})

    def _show_error(self, error: GraphlearnError) -> None:
        self.result_text.update(to_content(f"\n{error}", "$error"))
        if error.field == "allow_drift":
            self.form.focus_field(error.field)

    def action_apply(self) -> None:
        values = {name: field.text.strip() for name, field in self.form.fields.items()}
        if not values["dataset"]:
            return self.form.focus_field("dataset", "Enter a file path.")

        async def write_predictions() -> None:
            source = {name: text for name, text in values.items() if text and name in FILE_SETTINGS}
            call = PredictDataset(self.directory.id, source, str(output_path), allow_drift)
            notes = await self.app.input_queue.send_call(call)
            self.result_text.update(to_content("\n" + "\n".join(notes), "$success"))

        try:
            allow_drift = OutputSettings.from_values({"allow_drift": values["allow_drift"] or None}).allow_drift
            output_path = self.directory.check_output_path(values["save_as"])
        except InputError as error:
            return self._show_error(error)
        return write_after_confirmation(self.app, output_path, "Predicting", write_predictions, self._show_error)
