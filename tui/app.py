"""The app: its key bindings and navigation. Screens after the first are imported on first use."""

import gc
import sys
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from textual import events
from textual.app import SystemCommand
from textual.binding import Binding
from textual.screen import ModalScreen, Screen

from core import custom_code
from core.config.request import Request
from core.errors import GraphlearnError
from core.storage import lookup, termination
from core.storage.record import PlanKind
from core.storage.run import RunDirectory
from core.storage.study import StudyDirectory
from core.training.events import Status
from core.worker.calls import ResumeTraining, StartTraining
from core.worker.client import WorkerPool
from tui import terminal_guard, themes
from tui.input_queue import ErrorCallback, InputQueue
from tui.key_bindings import list_active_bindings
from tui.screens.base_app import BaseApp
from tui.screens.dataset import DatasetScreen
from tui.state import preferences
from tui.text import sanitize_text


class GraphlearnApp(BaseApp):
    """The Textual application. It implements the operations that screens request."""

    TITLE = "graphlearn-tui"
    CSS_PATH = "app.tcss"
    BINDINGS = [
        Binding("escape", "back", "back", show=False, tooltip="Go back; training goes on"),
        Binding("r", "runs", "runs", tooltip="List all runs"),
        Binding("t", "switch_theme", "theme", show=False, tooltip="Switch between light and dark"),
        Binding("ctrl+p", "command_palette", "commands", show=False, priority=True, tooltip="Search the commands"),
        Binding("question_mark", "help", "help", tooltip="List the keys"),
        Binding("f1", "help", "help", show=False),
        Binding("q", "quit", "quit", tooltip="Quit; training goes on"),
        Binding("ctrl+c", "quit", "quit", show=False, priority=True),
    ]

    def __init__(
        self,
        source: dict[str, Any] | None = None,
        attach: RunDirectory | StudyDirectory | None = None,
        slow_link: bool = False,
        worker_pool: WorkerPool | None = None,
    ) -> None:
        """Open on `source`, or on the run or study `attach`. A given `worker_pool` stays open when the app exits."""
        super().__init__()
        self.initial_source, self.attach_directory, self.slow_link = source or {}, attach, slow_link
        self.worker_pool, self._owns_worker_pool = worker_pool or WorkerPool(), worker_pool is None
        self.input_queue = InputQueue(
            self, self.worker_pool, super().on_event, self.show_error, self._confirm_custom_code
        )
        self.animation_level = "none"
        for theme in (themes.DARK, themes.LIGHT):
            self.register_theme(theme)
        self.theme = (themes.LIGHT if preferences.load_preferences().light else themes.DARK).name

    def get_default_screen(self) -> Screen:
        return DatasetScreen(self.initial_source)

    def on_mount(self) -> None:
        if self.attach_directory:
            self.call_later(self.run_action, "attach")

    def on_unmount(self) -> None:
        if self._owns_worker_pool:
            self.worker_pool.close()

    async def on_event(self, event: events.Event) -> None:
        if not self.input_queue.capture_event(event):
            await super().on_event(event)

    async def run_action(self, *args: Any, **kwargs: Any) -> bool:
        """Run an action, and show a GraphlearnError or an OSError as a notification."""
        try:
            return await super().run_action(*args, **kwargs)
        except (GraphlearnError, OSError) as error:
            self.show_error(error)
            return True

    def show_error(self, error: Exception) -> None:
        self.notify(sanitize_text(str(error)), severity="error", timeout=12, markup=False)

    def show_message(self, message: str) -> None:
        self.notify(sanitize_text(message), markup=False)

    def open_dialog(
        self,
        dialog: ModalScreen,
        busy_message: str,
        on_result: Callable[[Any], Awaitable[None]],
        on_error: ErrorCallback | None = None,
    ) -> None:

        def on_dismiss(answer: Any) -> None:
            if answer is not None:
                self.input_queue.run_blocking(busy_message, partial(on_result, answer), on_error)

        self.push_screen(dialog, on_dismiss)

    def _confirm_custom_code(self, error: custom_code.UntrustedCodeError, retry: Callable[[], None]) -> None:
        from tui.screens.dialogs import ConfirmDialog

        def on_dismiss(is_confirmed: bool | None) -> None:
            if is_confirmed:
                custom_code.register_trusted_references(error.references)
                retry()

        self.push_screen(ConfirmDialog("run it", error.question), on_dismiss)

    def start_worker(self) -> None:
        with suppress(GraphlearnError):  # the call that needs the worker will report the error
            self.worker_pool.warm_up()

    def get_system_commands(self, screen: Screen) -> Iterable[SystemCommand]:
        for binding in list_active_bindings(screen):
            if binding.action != "command_palette" and not binding.is_cursor_movement:
                callback = partial(self.run_action, binding.action, binding.owner)
                yield SystemCommand(binding.description, binding.keys, callback)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "back" or not all(isinstance(screen, ModalScreen) for screen in self.screen_stack[1:])

    def action_attach(self) -> None:
        if self.attach_directory:
            self.open_directory(self.attach_directory)

    async def action_back(self) -> None:
        self.pop_screen()

    def action_runs(self) -> None:
        from tui.screens.runs import RunsScreen

        if not any(isinstance(screen, RunsScreen) for screen in self.screen_stack):
            self.push_screen(RunsScreen())
        while not isinstance(self.screen, RunsScreen):
            self.pop_screen()

    def action_switch_theme(self) -> None:
        use_light_theme = self.current_theme.dark
        self.theme = (themes.LIGHT if use_light_theme else themes.DARK).name
        preferences.update_preferences(light=use_light_theme)

    def action_help(self) -> None:
        from tui.screens.help import HelpScreen

        self.push_screen(HelpScreen(list_active_bindings(self.screen)))

    def open_directory(
        self, directory: RunDirectory | StudyDirectory, previous_run: RunDirectory | None = None
    ) -> None:
        if isinstance(directory, RunDirectory):
            self._show_run(directory, previous_run)
        else:
            from tui.screens.leaderboard import LeaderboardScreen

            self._show_screen(screen := LeaderboardScreen(directory))
            self.input_queue.defer_keys_until(lambda: screen.leaderboard or not screen.is_active)

    def _show_run(self, run: RunDirectory, previous_run: RunDirectory | None = None) -> None:
        from tui.screens.training import TrainingScreen

        _ = run.reload_record().settings, run.read_state()  # raises if the run is corrupt, before the screen opens
        self._show_screen(screen := TrainingScreen(run, previous_run))
        self.input_queue.defer_keys_until(lambda: screen.snapshot or not screen.is_active)

    def _show_screen(self, screen: Screen) -> None:
        """Push `screen` after popping dialogs, editors and screens of its type, so that Escape skips earlier runs."""
        while isinstance(self.screen, ModalScreen | type(screen)) or self.screen.has_class("editing"):
            self.pop_screen()
        self.push_screen(screen)

    def start_training(
        self,
        request: Request,
        kind: PlanKind = PlanKind.RUN,
        vary: dict[str, list[str]] | None = None,
        replaced_run: RunDirectory | None = None,
        show_previous: bool = True,
        on_error: ErrorCallback | None = None,
    ) -> None:

        async def start_and_show() -> None:
            # Only a run on in-memory data has no source to reload.
            data_run_id = replaced_run.id if replaced_run and not replaced_run.record.source else None
            if replaced_run and replaced_run.read_state().is_active:
                replaced_run.request_stop()
            call = StartTraining(request, kind, vary, data_run_id, paced=kind == PlanKind.RUN)
            run_id = await self.input_queue.send_call(call)
            self.open_directory(lookup.find_run_or_study(run_id), replaced_run if show_previous else None)

        self.input_queue.run_blocking("Starting", start_and_show, on_error)

    def stop_training(self, directory: RunDirectory | StudyDirectory) -> None:
        directory.request_stop()  # synchronous, so that an unwritable directory is reported
        self.run_worker(partial(termination.stop_and_wait, directory), thread=True, exit_on_error=False)

    def restart_run(self, run: RunDirectory, **overrides: Any) -> None:
        record = run.reload_record().record
        settings = run.initial_settings | overrides
        request = Request(record.source or {}, settings, inherited=list(settings), preset=record.preset)
        self.start_training(request, replaced_run=run, show_previous=bool(overrides.keys() - {"seed"}))

    def edit_run(self, run: RunDirectory) -> None:
        from tui.screens.hyperparameters import HyperparametersScreen

        self.push_screen(HyperparametersScreen.from_run(run.reload_record()))

    def resume_training(self, directory: RunDirectory | StudyDirectory) -> None:

        async def resume_and_show() -> None:
            changes = {}
            if isinstance(directory, RunDirectory) and directory.check_idle().status == Status.FINISHED:
                settings = directory.reload_record().record.settings
                extended_settings = {"epochs": 2 * settings.get("epochs", 0), "patience": 0}
                if not (changes := {name: value for name, value in extended_settings.items() if name in settings}):
                    return self.show_message(f"The model {directory.short_label} has nothing more to learn.")
            await self.input_queue.send_call(ResumeTraining(directory.id, changes, paced=True))
            return self.open_directory(directory)

        self.input_queue.run_blocking("Resuming", resume_and_show)

    def open_recommendations(self, directory: RunDirectory | StudyDirectory) -> None:
        from tui.screens.recommendations import RecommendationsScreen

        self.push_screen(RecommendationsScreen(directory))

    def open_export_dialog(self, directory: RunDirectory | StudyDirectory) -> None:
        from tui.screens.save_dialogs import ExportDialog

        self.push_screen(ExportDialog(directory))

    def open_apply_dialog(self, directory: RunDirectory | StudyDirectory) -> None:
        from tui.screens.apply_dialog import ApplyDialog

        self.push_screen(ApplyDialog(directory))

    def open_review_screen(self, study_directory: StudyDirectory) -> None:
        from tui.screens.review import open_review

        open_review(self, study_directory)

    def open_labelling_screen(self, source: dict[str, Any], first_node_id: str | None = None) -> None:
        from tui.screens.labelling import open_labelling

        open_labelling(self, source, first_node_id)

    def save_predictions(self, directory: RunDirectory | StudyDirectory) -> None:
        from tui.screens.save_dialogs import PredictionsDialog

        self.push_screen(PredictionsDialog(directory))


def launch_app(
    source: dict[str, Any] | None = None, attach: RunDirectory | StudyDirectory | None = None, slow_link: bool = False
) -> None:
    """Run the app in the terminal, on `source` or attached to the run or study `attach`."""
    # Each repaint allocates thousands of small objects. At the default thresholds that triggers a full garbage
    # collection every few seconds, which delays a key by 200 ms.
    gc.set_threshold(30_000, 5, 100)
    app = GraphlearnApp(source, attach, slow_link)
    with app.worker_pool, terminal_guard.guard_terminal(app, app.worker_pool.close):
        app.run()
    with suppress(OSError):
        if active_directory := lookup.find_newest_active():
            print(f"Still training. To watch it again: graphlearn-tui attach {active_directory.id}", flush=True)
    if app.return_code:
        sys.exit(app.return_code)
