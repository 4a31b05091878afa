"""Single-line inputs. Their cursors do not blink, so an idle app writes nothing to the terminal."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from textual import events
from textual.actions import SkipAction
from textual.binding import Binding
from textual.suggester import Suggester
from textual.widgets import Input

from tui.widgets.table import Table


class LineInput(Input):
    """A compact input that inserts only the keys that `check_consume_key` accepts."""

    def __init__(self, value: str = "", **options: Any) -> None:
        super().__init__(value, compact=True, **options)
        self.cursor_blink = False

    def on_key(self, event: events.Key) -> None:
        if event.is_printable and not self.check_consume_key(event.key, event.character):
            event.prevent_default()


class ValueInput(LineInput):
    """An input for a setting. Keys that cannot be part of the value go to the app; arrows cycle the `choices`."""

    BINDINGS = [
        Binding("left", "cursor_choice(-1)", "previous choice", show=False),
        Binding("right", "cursor_choice(1)", "next choice", show=False),
    ]

    choices: Sequence[str] = ()
    is_numeric = False

    def check_consume_key(self, key: str, character: str | None) -> bool:
        is_fully_selected = self.selected_text == self.value
        app_keys = "?qrt" if self.is_numeric else "?q" if is_fully_selected else "?"
        return super().check_consume_key(key, character) and str(character) not in app_keys

    def watch_selection(self) -> None:
        """Refresh the footer, which lists q only while that key quits."""
        if self.has_focus:
            self.refresh_bindings()

    def action_cursor_choice(self, step: int) -> None:
        if self.choices and not self.value:
            self.value = self.choices[0]
            return self.select_all()
        if self.value not in self.choices:
            return self.action_cursor_left() if step < 0 else self.action_cursor_right()
        self.value = self.choices[(self.choices.index(self.value) + step) % len(self.choices)]
        return self.select_all()


def list_path_completions(prefix: str) -> list[str]:
    """List the paths that start with `prefix`, keeping its spelling (such as ~). Directories end in a slash."""
    directory, slash, name_prefix = prefix.rpartition("/")
    try:
        with os.scandir(Path(directory + slash).expanduser()) as entries:
            names = [
                entry.name + ("/" if entry.is_dir() else "") for entry in entries if entry.name.startswith(name_prefix)
            ]
    except (OSError, RuntimeError, ValueError):
        return []
    return [
        directory + slash + name for name in sorted(names) if name.isprintable() and (name_prefix or name[0] != ".")
    ]


class _PathSuggester(Suggester):
    async def get_suggestion(self, value: str) -> str | None:
        return next(iter(list_path_completions(value)), None)


class PathInput(LineInput):
    """A path input. Tab completes as in a shell, or moves the focus if there is nothing to complete."""

    BINDINGS = [Binding("tab", "cursor_complete", "complete", tooltip="Complete the path")]

    def __init__(self) -> None:
        super().__init__(suggester=_PathSuggester(use_cache=False, case_sensitive=True))

    def action_cursor_complete(self) -> None:
        matches = list_path_completions(self.value) if self.value else []
        if not matches or self.value in matches:
            raise SkipAction
        self.value = os.path.commonprefix(matches)  # noqa: RUF071  (a character-wise prefix is intended)
        self.action_end()


class FilterInput(LineInput):
    """An input that filters a table. The arrow keys move the table's cursor."""

    BINDINGS = [
        Binding("up", "cursor_row(-1)", show=False),
        Binding("down", "cursor_row(1)", show=False),
        Binding("escape", "clear", "clear", tooltip="Clear the filter"),
    ]

    def __init__(self, table: Table, placeholder: str = "/ to filter") -> None:
        super().__init__(placeholder=placeholder, select_on_focus=False)
        self.table = table

    def is_match(self, text: str) -> bool:
        """Return whether `text` contains every word of the filter, ignoring case."""
        text = text.casefold()
        return all(word in text for word in self.value.casefold().split())

    def action_cursor_row(self, step: int) -> None:
        self.table.action_cursor(step)
        self.table.focus()

    def action_clear(self) -> None:
        self.clear()
        self.table.focus()
