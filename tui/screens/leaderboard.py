"""The Leaderboard screen: the ranking of a comparison or a sweep, updated as its trials finish."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import Static

from core.errors import GraphlearnError
from core.inference.export.catalog import is_link_prediction
from core.model_selection import ranking
from core.model_selection.ranking import LeaderboardEntry
from core.storage.lookup import find_run
from core.storage.record import Phase, State
from core.storage.study import StudyDirectory
from core.tasks.metrics import METRICS
from core.tasks.registry import format_metric_name
from tui.screens.base import BACK_BINDING, BaseScreen, CachedFooter, make_enter_binding
from tui.state.sources import get_short_name
from tui.widgets.chrome import Breadcrumbs, render_bar, to_content
from tui.widgets.table import Cell, Column, Row, Table, make_status_cell

ACTIVE_POLL_SECONDS, IDLE_POLL_SECONDS = 0.5, 2.0
ERROR_BAR_WIDTH = 30  # cells in the column that plots each mean and standard deviation
SCALE_ENTRY_COUNT = 12
STANDING_TONES = {ranking.BEST: "good", ranking.TIED: "accent", ranking.WORSE: "muted"}
COLUMNS = [
    Column("#", align_right=True),
    Column("run", min_width=18),
    Column("validation", align_right=True),
    Column("mean ± spread", drop_priority=3),
    Column("test", align_right=True),
    Column("seeds", align_right=True, drop_priority=1),
    Column("seconds each", align_right=True, drop_priority=2),
    Column("standing"),
]


@dataclass(frozen=True)
class LeaderboardSnapshot:
    """The state, ranking and progress of a study at one moment."""

    state: State
    entries: list[LeaderboardEntry]
    progress: tuple[int, int]
    phase: Phase | None


def _get_score(entry: LeaderboardEntry, split: str) -> tuple[float | None, float | None]:
    std = entry.std.get(split, {}).get(entry.headline) if entry.seeds > 1 else None
    return entry.metrics.get(split, {}).get(entry.headline), std


def _render_error_bars(entries: Sequence[LeaderboardEntry]) -> list[str]:
    """Plot each validation mean and standard deviation on a scale that spans the top `SCALE_ENTRY_COUNT` entries.

    A mean outside that scale is drawn as an arrow.
    """
    scores = [(mean, std or 0) for mean, std in (_get_score(entry, "validation") for entry in entries)]
    bounds = [mean + sign * std for mean, std in scores[:SCALE_ENTRY_COUNT] if mean is not None for sign in (-1, 1)]
    lower_bound, bars = min(bounds, default=0), []
    span = max(bounds, default=0) - lower_bound or 1
    for mean, std in scores:
        if mean is None:
            bars.append("")
        elif not lower_bound <= mean <= lower_bound + span:
            bars.append("◂" if mean < lower_bound else "▸".rjust(ERROR_BAR_WIDTH))
        else:
            fractions = (min(max((mean + sign * std - lower_bound) / span, 0), 1) for sign in (-1, 0, 1))
            low, center, high = (round(fraction * (ERROR_BAR_WIDTH - 1)) for fraction in fractions)
            bars.append(" " * low + "─" * (center - low) + "●" + "─" * (high - center))
    return bars


def _build_rows(entries: Sequence[LeaderboardEntry]) -> list[Row]:
    rows = []
    for rank, (entry, error_bar) in enumerate(zip(entries, _render_error_bars(entries), strict=True), 1):
        tone = STANDING_TONES.get(entry.standing, "muted")
        cells: list[Cell] = [
            (str(rank) if entry.standing else "", "muted"),
            entry.name or entry.model,
            entry.format_score("validation"),
            (error_bar.ljust(ERROR_BAR_WIDTH), tone),
            (entry.format_score("test"), "muted"),
            str(entry.seeds or "-"),
            f"{entry.seconds:.1f}" if entry.seeds else "-",
            (entry.standing, tone) if entry.standing else (entry.standing_label, make_status_cell(entry.status)[1]),
        ]
        rows.append(Row(entry.run or ranking.ENSEMBLE_NAME, cells))
    return rows


class LeaderboardScreen(BaseScreen):
    """Polls a study and shows its ranking and verdict."""

    AUTO_FOCUS = "Table"
    BINDINGS = [
        replace(make_enter_binding("open", "open", "Watch this run"), show=False),
        Binding("s", "stop", "stop", tooltip="Stop every trial; those that have finished are kept"),
        Binding("o", "recommend", "recommend", tooltip="Choose a node, and see the winner's partners for it"),
        Binding("c", "resume", "continue", tooltip="Run the trials that are left"),
        Binding("v", "review", "review", tooltip="List the winner's predictions, and ask why"),
        Binding("p", "predictions", "predict", tooltip="Train the winner on all labels and save its predictions"),
        Binding("P", "apply", "apply", tooltip="Predict for other files, such as next week's"),
        Binding("x", "export", "export", tooltip="Export the ranking as a table or a figure"),
        BACK_BINDING,
    ]

    def __init__(self, study_directory: StudyDirectory) -> None:
        super().__init__()
        self.study_directory = study_directory
        self.steps = [
            get_short_name(str(study_directory.reload_record().record.data.name)),
            str(study_directory.record.kind),
            "Leaderboard",
        ]
        self.leaderboard: LeaderboardSnapshot | None = None
        self.is_node_task = not is_link_prediction(study_directory)
        self._is_stale = False
        self.table = Table("Reading the runs…", classes="box")
        self.progress, self.verdict = Static(id="progress"), Static(classes="box detail")
        self.verdict.border_title = "Verdict"

    def compose(self) -> ComposeResult:
        yield Breadcrumbs(self.steps)
        yield self.progress
        yield self.table
        yield self.verdict
        yield CachedFooter()

    def on_mount(self) -> None:
        self.run_worker(self._poll_study)  # type: ignore[arg-type]

    def on_screen_resume(self) -> None:
        self._is_stale = True  # one of its runs may have been extended on another screen

    def _read_leaderboard(self) -> LeaderboardSnapshot:
        state, previous = self.study_directory.reload_record().read_state(), self.leaderboard
        if previous and previous.state == state and not (state.is_active or self._is_stale):
            return previous
        self._is_stale = False
        return LeaderboardSnapshot(
            state,
            ranking.read_leaderboard(self.study_directory),
            self.study_directory.count_trials(),
            self.study_directory.read_phase(),
        )

    async def _poll_study(self) -> None:
        while True:
            try:
                if (
                    self.is_current
                    and (leaderboard := await asyncio.to_thread(self._read_leaderboard)) != self.leaderboard
                ):
                    self._show_leaderboard(leaderboard)
            except (GraphlearnError, OSError) as error:
                return self.verdict.update(to_content(error, "$error"))
            if self.leaderboard and not self.leaderboard.state.is_active:
                await asyncio.sleep(IDLE_POLL_SECONDS)
            else:  # poll large sweeps less often, since they are slower to read
                await asyncio.sleep(ACTIVE_POLL_SECONDS * (1 + self.app.slow_link) + len(self.table.rows) / 200)

    def _show_leaderboard(self, leaderboard: LeaderboardSnapshot) -> None:
        self.leaderboard = leaderboard
        state, entries, (finished_count, trial_count) = leaderboard.state, leaderboard.entries, leaderboard.progress
        rows = _build_rows(entries)
        # A cursor on the first row stays there when the ranking changes.
        is_cursor_on_top = rows and (not self.table.rows or self.table.cursor_key == self.table.rows[0].key)
        self.table.empty_message = "Its runs have been deleted."
        self.table.show_rows(COLUMNS, rows, rows[0].key if is_cursor_on_top else None)
        if entries:
            self.table.border_title = to_content(
                f"By validation {format_metric_name(METRICS[entries[0].score], entries[0].positive)}"
            )
            self.table.border_subtitle = to_content(entries[0].split.rpartition(",")[0])
        progress_text = f"  {finished_count:,} of {trial_count:,} trials"
        progress_text += f"  {leaderboard.phase.name}…" if leaderboard.phase and state.is_active else ""
        self.progress.update(
            Content.assemble(
                (f"{state.status_label}  ", "bold"), render_bar(finished_count / max(trial_count, 1), 30), progress_text
            )
        )
        verdict = to_content(
            ("So far: " if state.is_active and finished_count else "") + ranking.format_verdict(entries), "bold"
        )
        notes = (to_content(note, "$warning") for note in (state.error, *state.notes) if note)
        self.verdict.update(Content("\n").join([verdict, *notes]))
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "review":
            return self.is_node_task
        if action == "recommend":
            return not self.is_node_task and self.leaderboard is not None and not self.leaderboard.state.is_active
        if action not in ("stop", "resume") or not (leaderboard := self.leaderboard):
            return True
        is_unfinished = leaderboard.progress[0] < leaderboard.progress[1] or leaderboard.state.status != "finished"
        return leaderboard.state.is_active if action == "stop" else is_unfinished and not leaderboard.state.is_active

    def action_open(self) -> None:
        if self.table.cursor_key == ranking.ENSEMBLE_NAME and self.leaderboard:
            weights = next(entry.shares for entry in self.leaderboard.entries if entry.shares)
            self.app.show_message(
                "The mean of " + ", ".join(f"{weight:.0%} {name}" for name, weight in weights.items())
            )
        elif self.table.cursor_key:
            self.app.open_directory(find_run(self.table.cursor_key))

    def action_stop(self) -> None:
        self.app.stop_training(self.study_directory)

    def action_recommend(self) -> None:
        self.app.open_recommendations(self.study_directory)

    def action_resume(self) -> None:
        self.app.resume_training(self.study_directory)

    def action_review(self) -> None:
        self.app.open_review_screen(self.study_directory)

    def action_predictions(self) -> None:
        self.app.save_predictions(self.study_directory)

    def action_apply(self) -> None:
        self.app.open_apply_dialog(self.study_directory)

    def action_export(self) -> None:
        self.app.open_export_dialog(self.study_directory)
