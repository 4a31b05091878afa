"""The Training screen: monitors one run, active or finished, and forwards the user's commands to it."""

import asyncio
import time
from contextlib import suppress

from textual import events, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical

from core.errors import GraphlearnError
from core.settings.training import MAX_SEED
from core.settings.traits import Trait
from core.storage.run import RunDirectory
from tui.screens.base import BaseScreen, CachedFooter
from tui.state.run_watcher import RunSnapshot, RunWatcher, build_run_headings
from tui.views.pane import ViewPane
from tui.views.panels.losses import LossPanel
from tui.views.panels.notes import NotesPanel
from tui.views.panels.panel import Panel
from tui.views.panels.status import StatusLines
from tui.views.panels.table import ScoreTable
from tui.views.registry import VIEWS
from tui.views.throttle import Throttle

VIEW_BYTES_PER_SECOND, PANEL_BYTES_PER_SECOND = 44_000, 9_000  # at 120x40; scaled up for a larger terminal
SLOW_LINK_RATE_SCALE = 0.15  # the fraction of those rates used on a slow link
# The fast interval applies just after a key press.
FAST_POLL_SECONDS, RUNNING_POLL_SECONDS, PAUSED_POLL_SECONDS = 0.025, 0.08, 0.5


def _get_control_state(snapshot: RunSnapshot) -> tuple[object, ...]:
    """Return the fields of `snapshot` that change on a key press or with the first frame, but not on every epoch."""
    rewound_epoch = snapshot.frame and snapshot.frame_mode == "rewound" and snapshot.frame.epoch
    return snapshot.state.status, snapshot.paced, snapshot.settings.lr_changes, rewound_epoch, snapshot.frame_mode


class TrainingScreen(BaseScreen):
    """Shows the status, views and panels of `run`, optionally beside `previous_run`."""

    CSS_PATH = "training.tcss"
    BINDINGS = [
        Binding("space", "pause", "pause", tooltip="Pause, or go on"),
        Binding("full_stop", "step", "step", tooltip="Train one epoch, then pause"),
        Binding("left", "rewind(-1)", "rewind", key_display="←→", tooltip="Back and forth through the recorded epochs"),
        Binding("right", "rewind(1)", show=False),
        Binding("home", "jump(0)", "first epoch", show=False, tooltip="Rewind to before training"),
        Binding("end", "jump(None)", "latest epoch", show=False, tooltip="Back to the live or the kept epoch"),
        Binding("s", "stop", "stop", tooltip="Stop, keeping the best weights so far"),
        Binding("f", "toggle_pacing", "full speed", show=False, tooltip="Lift the pace, or restore it"),
        Binding("plus", "scale_lr(2)", "lr", key_display="+/-", tooltip="Double the learning rate; - halves it"),
        Binding("equals_sign", "scale_lr(2)", show=False),
        Binding("minus", "scale_lr(0.5)", show=False),
        Binding("e", "edit", "edit", tooltip="Change settings, and see the new run beside this one"),
        Binding("o", "recommend", "recommend", tooltip="Choose a node, and see its likeliest new partners"),
        Binding("c", "resume", "continue", tooltip="Continue a stopped run, or extend a finished one"),
        Binding("n", "new_seed", "new seed", show=False, tooltip="Run again with the next seed"),
        Binding("R", "restart", "restart", show=False, tooltip="Run again from the same weights"),
        Binding("p", "predictions", "predictions", show=False, tooltip="Save the predictions"),
        Binding("P", "apply", "new data", show=False, tooltip="Predict for other files, such as next week's"),
        Binding("x", "export", "export", tooltip="Export the config, a script, figures and more"),
        Binding("b", "toggle_previous", "beside", show=False, tooltip="Show or hide the run that came before"),
        Binding("w", "toggle_panels", "wide", show=False, tooltip="Give the view the whole width"),
        Binding("i", "page_notes", "more notes", show=False, tooltip="Turn the page of the notes"),
    ]

    def __init__(self, run: RunDirectory, previous_run: RunDirectory | None = None) -> None:
        super().__init__()
        self.run, self.previous_run = run, previous_run
        self.snapshot: RunSnapshot | None = None
        self.previous_snapshot: RunSnapshot | None = None
        self._watchers = [RunWatcher(run_directory) for run_directory in (run, previous_run) if run_directory]
        self._rewound_epoch: int | None = None  # None shows the latest or the best epoch
        self._shows_previous = True
        self._poll_requested = asyncio.Event()
        self._fast_poll_deadline = 0.0
        self._view_throttle, self._panel_throttle = Throttle(VIEW_BYTES_PER_SECOND), Throttle(PANEL_BYTES_PER_SECOND)

    def compose(self) -> ComposeResult:
        yield StatusLines()
        with Horizontal():
            yield ViewPane(VIEWS)
            with Vertical(id="side"):
                yield LossPanel()
                yield ScoreTable()
                yield NotesPanel()
        yield CachedFooter()

    def on_mount(self) -> None:
        self._poll_run()

    def on_screen_resume(self) -> None:
        self._request_poll()

    def on_resize(self, event: events.Resize) -> None:
        self.set_class(event.size.width >= 110, "-large")

    def _request_poll(self) -> None:
        """Poll the run now, and at `FAST_POLL_SECONDS` intervals briefly, while a command takes effect."""
        self._fast_poll_deadline = time.monotonic() + 0.6
        self._poll_requested.set()

    def _read_snapshots(self, epoch: int | None) -> tuple[RunSnapshot, RunSnapshot | None]:
        snapshot, previous_snapshot = self._watchers[0].read_snapshot(epoch), None
        if len(self._watchers) > 1:
            try:
                previous_snapshot = self._watchers[1].read_snapshot(epoch)
            except GraphlearnError:  # the previous run has been deleted
                del self._watchers[1]
        return snapshot, previous_snapshot

    @work
    async def _poll_run(self) -> None:
        while True:
            self._poll_requested.clear()
            delay_seconds: float | None = None
            try:
                snapshots = await asyncio.to_thread(self._read_snapshots, self._rewound_epoch)
            except GraphlearnError as error:
                self.snapshot = None
                if self.is_shown:
                    self.query_one(NotesPanel).show_text("Cannot read this run", [(str(error), "bold $text-error")])
                    self.refresh_bindings()
            else:
                delay_seconds = self._show_snapshots(*snapshots)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._poll_requested.wait(), delay_seconds)

    def _show_snapshots(self, snapshot: RunSnapshot, previous_snapshot: RunSnapshot | None) -> float | None:
        """Show the snapshots. Returns the seconds until the next poll, or None if the runs can no longer change."""
        displayed_snapshot, status = self.snapshot, snapshot.state.status
        if self.is_shown:
            if (snapshot, previous_snapshot) != (displayed_snapshot, self.previous_snapshot):
                self.snapshot, self.previous_snapshot = snapshot, previous_snapshot
                self._view_throttle.is_dirty = self._panel_throttle.is_dirty = True
            if displayed_snapshot is None and snapshot.lesson:
                self.query_one(ViewPane).requested_view = str(snapshot.lesson.view).lower()
            if displayed_snapshot is None or displayed_snapshot.state.is_active != snapshot.state.is_active:
                self.refresh_bindings()
            # Only per-epoch updates are throttled. The result of a key press is drawn immediately.
            is_epoch_update = (
                displayed_snapshot is not None
                and status == "running"
                and _get_control_state(displayed_snapshot) == _get_control_state(snapshot)
            )
            self._redraw_widgets(force=not is_epoch_update)
        if all(watcher.is_settled for watcher in self._watchers):
            return None
        if time.monotonic() < self._fast_poll_deadline:
            return FAST_POLL_SECONDS
        return PAUSED_POLL_SECONDS if status == "paused" or not self.is_current else RUNNING_POLL_SECONDS

    def _redraw_widgets(self, force: bool) -> None:
        snapshot, previous_snapshot = self.snapshot, self.previous_snapshot if self._shows_previous else None
        if snapshot is None:
            return

        def draw_view() -> int:
            if previous_snapshot is None:
                return self.query_one(ViewPane).show_snapshots([snapshot])
            previous_heading, current_heading = build_run_headings([previous_snapshot, snapshot])
            return self.query_one(ViewPane).show_snapshots(
                [previous_snapshot, snapshot], [f"before: {previous_heading}", f"now: {current_heading}"]
            )

        def draw_panels() -> int:
            self.query_one(NotesPanel).show_snapshot(snapshot)
            return sum(panel.show_snapshot(snapshot, previous_snapshot) for panel in self.query(Panel))

        rate_scale = SLOW_LINK_RATE_SCALE if self.app.slow_link else max(1, self.size.area / (120 * 40))
        self._view_throttle.draw_if_due(draw_view, rate_scale, force)
        self._panel_throttle.draw_if_due(draw_panels, rate_scale, force)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        is_active = self.snapshot.state.is_active if self.snapshot else None
        if action == "scale_lr" and self.snapshot and "lr" not in self.snapshot.setting_values:
            return False
        if action == "recommend":
            return bool(self.snapshot and not is_active and self.snapshot.task.has_trait(Trait.PAIRS))
        if action in ("pause", "step", "stop", "toggle_pacing", "scale_lr"):
            return is_active is True
        if action == "resume" and self.snapshot and self.snapshot.state.status == "diverged":
            return False
        if action in ("resume", "predictions", "apply", "export"):
            return is_active is False
        if action in ("rewind", "jump", "edit", "new_seed", "restart"):
            return is_active is not None
        return action != "toggle_previous" or self.previous_snapshot is not None

    def action_pause(self) -> None:
        is_paused = self.run.read_control().paused
        self._rewound_epoch = None if is_paused else self._rewound_epoch
        self.run.update_control(paused=not is_paused)
        self._request_poll()

    def action_step(self) -> None:
        self._rewound_epoch = None
        self.run.request_step()
        self._request_poll()

    def action_stop(self) -> None:
        self.app.stop_training(self.run)
        self._request_poll()

    def action_toggle_pacing(self) -> None:
        self.run.update_control(paced=not self.run.read_control().paced)
        self._request_poll()

    def action_scale_lr(self, factor: float) -> None:
        assert self.snapshot
        # Prefer the pending command's rate to the recorded one, so that two quick presses compound.
        lr = self.run.read_control().lr or self.snapshot.settings.get_lr(self.snapshot.epoch + 1)
        self.run.request_lr_change(float(f"{lr * factor:.6g}"))
        self._request_poll()

    def action_rewind(self, step: int) -> None:
        if not self.snapshot or not self.snapshot.frame:
            return
        current_epoch = self.snapshot.frame.epoch if self._rewound_epoch is None else self._rewound_epoch
        next_epochs = [epoch for epoch in self.snapshot.recorded_epochs[::step] if (epoch - current_epoch) * step > 0]
        if next_epochs and (step < 0 or self._rewound_epoch is not None or self.snapshot.frame_mode == "kept"):
            self.action_jump(next_epochs[0])
        elif step > 0 and self.snapshot.state.is_active:
            self.action_jump(None)

    def action_jump(self, epoch: int | None) -> None:
        self._rewound_epoch = epoch
        self._poll_requested.set()

    def action_edit(self) -> None:
        self.app.edit_run(self.run.reload_record())

    def action_resume(self) -> None:
        self.app.resume_training(self.run.reload_record())

    def action_restart(self) -> None:
        self.app.restart_run(self.run.reload_record())

    def action_new_seed(self) -> None:
        assert self.snapshot
        seed = self.snapshot.settings.all_seeds.stop % MAX_SEED
        self.app.restart_run(self.run.reload_record(), seed=seed)

    def action_predictions(self) -> None:
        self.app.save_predictions(self.run)

    def action_apply(self) -> None:
        self.app.open_apply_dialog(self.run)

    def action_export(self) -> None:
        self.app.open_export_dialog(self.run)

    def action_recommend(self) -> None:
        self.app.open_recommendations(self.run)

    def action_toggle_previous(self) -> None:
        self._shows_previous = not self._shows_previous
        self._view_throttle.is_dirty = self._panel_throttle.is_dirty = True
        self._redraw_widgets(force=True)

    def action_toggle_panels(self) -> None:
        self.toggle_class("-hide-side")

    def action_page_notes(self) -> None:
        self.query_one(NotesPanel).show_next_page()
