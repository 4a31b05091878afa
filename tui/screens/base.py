"""Base classes and bindings shared by the screens and dialogs."""

from textual.binding import Binding
from textual.screen import ModalScreen, Screen
from textual.widgets import Footer

from tui.screens.base_app import BaseApp

BACK_BINDING = Binding("escape", "app.back", "back", tooltip="Go back; training goes on")
WORKFLOW_STEPS = ("Dataset", "Model", "Hyperparameters", "Training")


def make_enter_binding(action: str, description: str, tooltip: str) -> Binding:
    """Bind Enter to `action` with priority, so that it applies whichever widget has the focus."""
    return Binding("enter", action, description, key_display="enter", priority=True, tooltip=tooltip)


class CachedFooter(Footer):
    """A footer that is rebuilt only when its bindings change.

    Textual's is rebuilt on every focus change, which takes longer than drawing a plot.
    """

    _displayed_bindings: object = None

    def __init__(self) -> None:
        super().__init__(compact=True, show_command_palette=False)

    def bindings_changed(self, screen: Screen) -> None:
        bindings = [
            (active.binding, active.enabled) for active in screen.active_bindings.values() if active.binding.show
        ]
        if bindings != self._displayed_bindings and screen.app.app_focus:
            self._displayed_bindings = bindings
            super().bindings_changed(screen)


class BaseScreen(Screen[None]):
    """The base class of the non-modal screens, with responsive breakpoints."""

    app: BaseApp
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (130, "wide")]
    VERTICAL_BREAKPOINTS = [(0, "short"), (36, "tall")]

    @property
    def is_shown(self) -> bool:
        """Whether this screen is current. False during shutdown, when a disk read may outlive the widgets."""
        return self.is_current and self.app.is_running


class Dialog[ResultT](ModalScreen[ResultT]):
    """The base class of the modal screens. Escape dismisses it with None."""

    app: BaseApp
    BINDINGS = [Binding("escape", "close", "close"), Binding("q", "app.quit", "quit", show=False)]

    def action_close(self) -> None:
        self.submit_result(None)

    def submit_result(self, result: ResultT | None) -> None:
        """Dismiss the dialog with `result`, unless it is no longer active."""
        if self.is_active:
            self.dismiss(result)
