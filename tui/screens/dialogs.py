"""General-purpose dialogs: confirmation, text input, choice and settings."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.widgets import Static

from core.errors import InputError
from core.settings.declarations import DeclaredSettings, format_value
from tui.input_queue import ErrorCallback
from tui.screens.base import Dialog, make_enter_binding
from tui.screens.base_app import BaseApp
from tui.widgets.chrome import to_content
from tui.widgets.form import Field, Form
from tui.widgets.inputs import LineInput
from tui.widgets.table import Column, Row, Table


def make_dialog_box(title: str, key_hints: str, classes: str = "") -> Vertical:
    """Make a dialog's bordered container, with `title` on the top border and `key_hints` on the bottom."""
    box = Vertical(classes=f"dialog {classes}")
    box.border_title, box.border_subtitle = to_content(title), key_hints
    return box


class ConfirmDialog(Dialog[bool]):
    """A yes/no dialog. Only y confirms, so that an accidental Enter never deletes or overwrites anything."""

    BINDINGS = [Binding("y", "confirm", "yes"), Binding("n", "close", "no")]

    def __init__(self, verb: str, question: str) -> None:
        super().__init__()
        self.verb, self.question = verb, question

    def compose(self) -> ComposeResult:
        with make_dialog_box(f"{self.verb.capitalize()}?", f"y {self.verb} · n no", "destructive"):
            yield Static(to_content(self.question))

    def action_confirm(self) -> None:
        self.submit_result(True)


def write_after_confirmation(
    app: BaseApp, path: Path, busy_message: str, write_file: Callable[[], Awaitable[None]], on_error: ErrorCallback
) -> None:
    """Await `write_file` while showing `busy_message`. If `path` exists, first ask whether to replace it."""
    if path.exists():
        dialog = ConfirmDialog("replace", f"{path} exists. Replace it?")
        app.open_dialog(dialog, busy_message, lambda _: write_file(), on_error)
    else:
        app.input_queue.run_blocking(busy_message, write_file, on_error)


class PromptDialog(Dialog[str]):
    """Prompts for one line of text, and returns it stripped."""

    BINDINGS = [make_enter_binding("accept", "save", "Save")]

    def __init__(self, question: str, value: str, verb: str = "save", text_input: LineInput | None = None) -> None:
        super().__init__()
        self.question = question
        self.verb = verb
        self.text_input = text_input or LineInput(to_content(value).plain, max_length=80)

    def compose(self) -> ComposeResult:
        with make_dialog_box(self.question, f"enter {self.verb} · esc cancel"):
            yield self.text_input

    def action_accept(self) -> None:
        self.submit_result(self.text_input.value.strip())


class ChoiceDialog(Dialog[str]):
    """Prompts for one of `rows`, and returns its key."""

    BINDINGS = [make_enter_binding("accept", "choose", "Choose")]

    def __init__(self, question: str, rows: Sequence[Row], detail: str = "") -> None:
        super().__init__()
        self.question, self.rows, self.detail, self.table = question, rows, detail, Table()

    def compose(self) -> ComposeResult:
        with make_dialog_box(self.question, "enter choose · esc cancel"):
            if self.detail:
                yield Static(to_content(f"{self.detail}\n"))
            yield self.table

    def on_mount(self) -> None:
        self.table.styles.height = min(len(self.rows), 14)
        self.table.show_rows([Column(min_width=16), Column(min_width=10)], self.rows)

    def action_accept(self) -> None:
        self.submit_result(self.table.cursor_key)


class SettingsDialog(Dialog[dict[str, Any]]):
    """A form for several settings. Returns the non-blank ones, validated and parsed."""

    BINDINGS = [make_enter_binding("accept", "apply", "Apply")]

    def __init__(
        self, heading: str, verb: str, settings_classes: Sequence[type[DeclaredSettings]], values: Mapping[str, Any]
    ) -> None:
        super().__init__()
        self.heading, self.verb = heading, verb
        self.settings_classes = {
            name: settings_class
            for name in values
            for settings_class in settings_classes
            if name in settings_class.model_fields
        }
        self.values = dict(values)
        self.errors: dict[str, str] = {}
        self.form = Form(
            Field(settings_class.get_declarations()[name]) for name, settings_class in self.settings_classes.items()
        )

    def compose(self) -> ComposeResult:
        with make_dialog_box(self.heading, f"enter {self.verb} · esc cancel"):
            yield self.form

    def on_mount(self) -> None:
        self.form.show_values({name: format_value(value) for name, value in self.values.items()}, {})

    def on_form_edited(self, event: Form.Edited) -> None:
        name, text = event.name, event.text.strip()
        self.errors.pop(name, None)
        try:
            self.values[name] = getattr(self.settings_classes[name].from_values({name: text}), name) if text else None
        except InputError as error:
            self.errors[name] = str(error)
        self.form.show_values(dict.fromkeys(self.values), self.errors)

    def action_accept(self) -> None:
        if not self.errors:
            self.submit_result({name: value for name, value in self.values.items() if value is not None})
