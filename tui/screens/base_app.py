"""The app interface that screens depend on. It avoids a circular import, since the app imports the screens."""

from collections.abc import Awaitable, Callable
from typing import Any

from textual.app import App
from textual.screen import ModalScreen

from core.config.request import Request
from core.storage.record import PlanKind
from core.storage.run import RunDirectory
from core.storage.study import StudyDirectory
from tui.input_queue import ErrorCallback, InputQueue


class BaseApp(App[None]):
    """The operations that a screen can request from the app."""

    input_queue: InputQueue
    slow_link: bool

    def show_error(self, error: Exception) -> None:
        """Show `error` as a notification."""
        raise NotImplementedError

    def show_message(self, message: str) -> None:
        """Show `message` as a notification."""
        raise NotImplementedError

    def open_dialog(
        self,
        dialog: ModalScreen,
        busy_message: str,
        on_result: Callable[[Any], Awaitable[None]],
        on_error: ErrorCallback | None = None,
    ) -> None:
        """Open `dialog`. Unless it is cancelled, await `on_result` with its result while showing `busy_message`."""
        raise NotImplementedError

    def start_worker(self) -> None:
        """Start a worker process in advance, unless one is ready."""
        raise NotImplementedError

    def open_directory(
        self, directory: RunDirectory | StudyDirectory, previous_run: RunDirectory | None = None
    ) -> None:
        """Open the Training screen of a run, optionally beside `previous_run`, or the leaderboard of a study."""
        raise NotImplementedError

    def start_training(
        self,
        request: Request,
        kind: PlanKind = PlanKind.RUN,
        vary: dict[str, list[str]] | None = None,
        replaced_run: RunDirectory | None = None,
        show_previous: bool = True,
        on_error: ErrorCallback | None = None,
    ) -> None:
        """Start a run or a study from `request`, and open it.

        `replaced_run` is stopped first, and is shown beside the new run if `show_previous` is true.
        """
        raise NotImplementedError

    def stop_training(self, directory: RunDirectory | StudyDirectory) -> None:
        """Stop the run or study in `directory`."""
        raise NotImplementedError

    def restart_run(self, run: RunDirectory, **overrides: Any) -> None:
        """Start a new run with the settings of `run`, updated with `overrides`."""
        raise NotImplementedError

    def edit_run(self, run: RunDirectory) -> None:
        """Open the Hyperparameters screen with the settings of `run`."""
        raise NotImplementedError

    def resume_training(self, directory: RunDirectory | StudyDirectory) -> None:
        """Resume the stopped or interrupted run or study in `directory`. A finished run's `epochs` is doubled."""
        raise NotImplementedError

    def open_recommendations(self, directory: RunDirectory | StudyDirectory) -> None:
        """Open the Recommendations screen for the link predictor in `directory`."""
        raise NotImplementedError

    def open_export_dialog(self, directory: RunDirectory | StudyDirectory) -> None:
        """Open the export dialog for `directory`."""
        raise NotImplementedError

    def open_apply_dialog(self, directory: RunDirectory | StudyDirectory) -> None:
        """Open the dialog that runs inference on new files with the model in `directory`."""
        raise NotImplementedError

    def open_review_screen(self, study_directory: StudyDirectory) -> None:
        """List the predictions of the best model in `study_directory`."""
        raise NotImplementedError

    def open_labelling_screen(self, source: dict[str, Any], first_node_id: str | None = None) -> None:
        """Start labelling the nodes of `source`, beginning with `first_node_id` if given."""
        raise NotImplementedError

    def save_predictions(self, directory: RunDirectory | StudyDirectory) -> None:
        """Open the dialog that saves the predictions of `directory`."""
        raise NotImplementedError
