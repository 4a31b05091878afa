"""A form generated from setting declarations: one row per setting, with its help text or validation error.

Only the current row is an input widget; the others are static text. With one widget per setting, Textual
restyles all of them on every focus change, and the cursor lags.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import HorizontalGroup, VerticalScroll
from textual.content import Content
from textual.message import Message
from textual.widgets import Input, Static

from core.settings.declarations import Declaration
from tui.widgets.chrome import to_content
from tui.widgets.inputs import LineInput, PathInput, ValueInput, list_path_completions

MAX_COMPLETION_COUNT = 8
MUTED = "$text-muted"


@dataclass
class Field:
    """The declaration, input type and current text of one form field."""

    declaration: Declaration
    input_class: type[LineInput] = ValueInput
    placeholder: str = "default"
    choices: Sequence[str] = ()  # used if the declaration has no choices
    text: str = ""
    error: str = ""

    def format_hint(self) -> str:
        """Describe the valid input: path completions, choices or the allowed range."""
        if self.input_class is PathInput:
            names = [path[self.text.rfind("/") + 1 :] for path in list_path_completions(self.text) if path != self.text]
            overflow = f"  and {len(names) - MAX_COMPLETION_COUNT:,} more" if len(names) > MAX_COMPLETION_COUNT else ""
            return "  ".join(names[:MAX_COMPLETION_COUNT]) + overflow
        if choices := self.choices or self.declaration.choices:
            return f"←/→ {', '.join(choices)}"
        return "" if self.declaration.allowed_values.endswith("text") else self.declaration.allowed_values


class Form(VerticalScroll, can_focus=False, inherit_bindings=False):
    """An editable list of fields. Posts `Edited` when the text of a field changes."""

    BINDINGS = [
        Binding("up,shift+tab", "cursor(-1)", "previous field", show=False),
        Binding("down,tab", "cursor(1)", "next field", show=False),
        Binding("pageup", "cursor(-8)", show=False),
        Binding("pagedown", "cursor(8)", show=False),
    ]

    @dataclass
    class Edited(Message):
        name: str
        text: str

    def __init__(
        self,
        fields: Iterable[Field],
        show_headings: bool = False,
        value_fraction: float = 0.2,
        classes: str | None = None,
    ) -> None:
        """`value_fraction` is the fraction of the form's width given to the value column."""
        super().__init__(classes=classes)
        self.fields = {field.declaration.name: field for field in fields}
        self.visible_names, self.current_name = list(self.fields), next(iter(self.fields))
        self.show_headings = show_headings
        self._value_fraction = value_fraction
        self._name_width = max(map(len, self.fields)) + 1
        self._inputs = {
            input_class: input_class()
            for input_class in dict.fromkeys(field.input_class for field in self.fields.values())
        }
        self._last_synced = "", ""  # the field name and text that the input was last known to contain
        self._rows_above, self._rows_below = Static(classes="static-rows"), Static(classes="static-rows")
        self._label, self._note = Static(), Static(classes="note")
        self._label.styles.width = self._name_width
        self._current_row = HorizontalGroup(self._label, *self._inputs.values(), self._note)

    def compose(self) -> ComposeResult:
        yield from (self._rows_above, self._current_row, self._rows_below)

    def show_values(self, values: Mapping[str, str | None], errors: Mapping[str, str]) -> None:
        """Show only the fields in `values`, with their `errors`. A value of None leaves the field's text unchanged."""
        self.visible_names = [name for name in self.fields if name in values]
        for name in self.visible_names:
            field, text = self.fields[name], values[name]
            field.text, field.error = field.text if text is None else text, errors.get(name, "")
        if self.current_name not in self.visible_names and self.visible_names:
            self.current_name = self.visible_names[0]
        self._update_rows()

    def focus_field(self, name: str, error: str | None = None) -> None:
        """Move the cursor to the field `name`, and show `error` beside it if given."""
        has_moved, self.current_name, field = name != self.current_name, name, self.fields[name]
        field.error = field.error if error is None else error
        self._update_rows()
        if has_moved:
            self._inputs[field.input_class].select_all()
        self.screen.set_focus(self._inputs[field.input_class], scroll_visible=False)

    def _build_rows(self) -> list[tuple[str | None, Content]]:
        """Return (field name, static text) for each row; the name is None for headings and blank rows."""
        rows: list[tuple[str | None, Content]] = []
        group, width = None, self._value_width
        for name in self.visible_names:
            field = self.fields[name]
            if self.show_headings and group != field.declaration.group:
                if group and self.screen.has_class("tall"):
                    rows.append((None, Content("")))
                rows.append((None, to_content(group := field.declaration.group, "bold $accent")))
            text = field.text if len(field.text) <= width - 2 else f"…{field.text[3 - width :]}"
            value = to_content(f" {text or field.placeholder}", "" if text else MUTED).truncate(width, pad=True)
            note = to_content(f" {field.error or field.declaration.help}", "$error" if field.error else MUTED)
            rows.append((name, self._render_name(field, "") + value.stylize("on $surface") + note))
        return rows

    def _render_name(self, field: Field, style: str) -> Content:
        return to_content(field.declaration.name.ljust(self._name_width), "$error" if field.error else style)

    @property
    def _value_width(self) -> int:
        return max(int(self.outer_size.width * self._value_fraction), 16)

    def _update_rows(self) -> None:
        rows, field = self._build_rows(), self.fields[self.current_name]
        index = next((index for index, (name, _) in enumerate(rows) if name == self.current_name), 0)
        for widget, other_rows in ((self._rows_above, rows[:index]), (self._rows_below, rows[index + 1 :])):
            widget.display = bool(other_rows)
            widget.update(Content("\n").join(text for _, text in other_rows))
        for input_class, input_widget in self._inputs.items():
            input_widget.display, input_widget.styles.width = input_class is field.input_class, self._value_width
        current_input = self._inputs[field.input_class]
        current_input.placeholder = field.placeholder
        if isinstance(current_input, ValueInput):
            current_input.choices = field.choices or field.declaration.choices
            current_input.is_numeric = field.declaration.value_type != "string" and not current_input.choices
        # The input may be newer than the field if the message for a key press is still queued.
        previous_sync, self._last_synced = self._last_synced, (self.current_name, field.text)
        if previous_sync != self._last_synced and current_input.value != field.text:
            with current_input.prevent(Input.Changed):
                current_input.value = field.text
                current_input.select_all()
        is_focused = self.screen.focused in self._inputs.values()
        hint = to_content(f"\n{text}", "$primary") if is_focused and (text := field.format_hint()) else ""
        self._label.update(self._render_name(field, "bold $primary" if is_focused else ""))
        self._note.update(
            to_content(field.error, "$error") if field.error else to_content(field.declaration.help) + hint
        )
        self.call_after_refresh(self._scroll_to_cursor)

    def _scroll_to_cursor(self) -> None:
        """Scroll the current row into view, with the row above it, which may be its heading."""
        self.scroll_to_region(self._current_row.virtual_region.grow((1, 0, 0, 0)), animate=False, immediate=True)

    def on_resize(self) -> None:
        self._update_rows()

    def on_descendant_focus(self) -> None:
        self._update_rows()

    def on_descendant_blur(self) -> None:
        self._update_rows()

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        field = self.fields[self.current_name]
        if event.input is self._inputs[field.input_class] and event.value != field.text:
            field.text, field.error = event.value, ""
            self._last_synced = self.current_name, field.text
            self._update_rows()
            self.post_message(self.Edited(self.current_name, event.value))

    def on_click(self, event: events.Click) -> None:
        names = [name for name, _ in self._build_rows()]
        first_indices = {self._rows_above: 0, self._rows_below: len(names) - self._rows_below.size.height}
        for widget, first_index in first_indices.items():
            if event.widget is widget and (name := names[first_index + event.screen_y - widget.region.y]):
                self.focus_field(name)

    def action_cursor(self, step: int) -> None:
        index, last_index = self.visible_names.index(self.current_name) + step, len(self.visible_names) - 1
        if index == last_index + step and step == 1 and len(self.screen.focus_chain) > 1:
            self.screen.focus_next()
        elif abs(step) == 1:
            self.focus_field(self.visible_names[index % len(self.visible_names)])
        else:
            self.focus_field(self.visible_names[min(max(index, 0), last_index)])
