"""The help dialog."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from tui.key_bindings import ActiveBinding
from tui.screens.base import Dialog
from tui.screens.dialogs import make_dialog_box
from tui.widgets.chrome import to_content


class HelpScreen(Dialog[None]):
    """Lists the key bindings of the screen beneath it."""

    BINDINGS = [Binding("question_mark,f1,enter", "close", "close")]

    def __init__(self, bindings: Sequence[ActiveBinding]) -> None:
        super().__init__()
        self.listed_bindings = bindings

    def compose(self) -> ComposeResult:
        width = max(len(binding.keys) for binding in self.listed_bindings)
        sections = {"Here": [to_content("Here", "bold")], "Anywhere": [to_content("\nAnywhere", "bold")]}
        for binding in self.listed_bindings:
            section = "Anywhere" if binding.owner is self.app or binding.action.startswith("app.") else "Here"
            keys = to_content(binding.keys.rjust(width), "bold $primary")
            sections[section].append(keys + f"  {binding.description}")
        with make_dialog_box("Keys", "↑↓ scroll · esc close"), VerticalScroll():
            yield Static(Content("\n").join([*sections["Here"], *sections["Anywhere"]]))
