"""The two status lines of the Training screen: the dataset, model and device, and the training progress."""

from rich.filesize import decimal

from core import custom_code
from core.settings.traits import Trait
from tui.plots.canvas import BOLD, Canvas
from tui.state.run_watcher import RunSnapshot
from tui.views.panels.panel import Panel

ERROR_STATUSES = ("diverged", "interrupted", "failed")


def _describe_pipeline(snapshot: RunSnapshot) -> list[str]:
    values, scene = snapshot.setting_values, snapshot.scene
    input_text = values.get("input", "")
    input_text += f"({values['dimensions']})" if "dimensions" in values else ""
    shape = [str(width) for width in scene.shape] if scene and "input" in values and "leaves" not in values else []
    shape = shape if len(shape) <= 6 else [*shape[:2], f"…{len(shape) - 4} more…", *shape[-2:]]
    model = f"{custom_code.strip_directory(values['model'])} {'-'.join(shape)}".strip()
    model += " for links" if snapshot.task.has_trait(Trait.PAIRS) else ""
    return [step for step in (snapshot.dataset_name, input_text, model) if step]


def _format_duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"


def _describe_activity(snapshot: RunSnapshot) -> str:
    """Describe the worker's current phase, or else the displayed frame if it is not the latest of an active run."""
    if phase := snapshot.phase:
        return f"{phase.name}…" + (f" {phase.fraction:.0%}" if phase.fraction else "")
    if snapshot.frame is None:
        return ""
    epoch, settings = snapshot.frame.epoch, snapshot.settings
    seed = f"seed {settings.seed}, " if settings.seeds > 1 else ""
    if snapshot.frame_mode == "rewound":
        return f"◀ rewound to {seed}epoch {epoch:,}"
    if snapshot.frame_mode == "kept":
        return f"showing {seed}kept epoch {epoch:,}"
    return "" if snapshot.state.is_active else f"showing {seed}last frame, epoch {epoch:,}"


class StatusLines(Panel):
    """The header of the Training screen."""

    DEFAULT_CSS = "StatusLines { height: 2; padding: 0 1; }"

    def draw_canvas(self, canvas: Canvas) -> None:
        self._draw_run_info(canvas[:1])
        self._draw_progress(canvas[1:])

    def _draw_run_info(self, line: Canvas) -> None:
        snapshot, palette = self.snapshot, self.palette
        details = [f"lr {snapshot.settings.get_lr(snapshot.epoch + 1):g}"] if "lr" in snapshot.setting_values else []
        details += [
            f"{snapshot.device} {decimal(snapshot.memory_bytes, precision=0) if snapshot.memory_bytes else ''}".strip()
        ]
        line = line[
            :, : max(line.write_right_aligned(line.width, 0, "   ".join(filter(None, details)), palette.muted) - 2, 0)
        ]
        dataset_name, *steps = _describe_pipeline(snapshot)
        x = line.write_text(
            0, 0, dataset_name, style_flags=BOLD, max_width=max(line.width - sum(len(step) + 3 for step in steps), 10)
        )
        for step in steps:
            x = line.write_text(line.write_text(x, 0, " › ", palette.muted), 0, step, style_flags=BOLD)
        if line.width - x > 12 and snapshot.name:
            line.write_text(x + 3, 0, snapshot.name, palette.muted)

    def _draw_progress(self, line: Canvas) -> None:
        snapshot = self.snapshot
        palette = self.palette
        settings = self.snapshot.settings
        status = self.snapshot.state.status
        status_color = {"running": palette.get_color(2), "finished": palette.accent}.get(status, palette.get_color(1))
        color = palette.error if status in ERROR_STATUSES else status_color
        x = line.write_text(0, 0, status, color, BOLD)
        if settings.seeds > 1:
            finished_count = sum(seed.status == "finished" for seed in snapshot.state.seeds)
            seed_text = f"seed {snapshot.seed - settings.seed + 1}/{settings.seeds}"
            x = line.write_text(
                x + 2, 0, seed_text if snapshot.state.is_active else f"{finished_count}/{settings.seeds} seeds"
            )
        total_text = f"{snapshot.setting_values.get('epochs', 1):,}"
        epoch_text = f"epoch {snapshot.epoch:>{len(total_text)},}/{total_text}"
        if status == "finished" and snapshot.epoch < snapshot.setting_values.get("epochs", 1):
            epoch_text = f"{'stopped early' if settings.patience else 'converged'} at {snapshot.epoch:,}"
        x = line.write_text(x + 2, 0, epoch_text) + 2
        remaining_text = ""
        if snapshot.remaining_seconds is not None:
            remaining_text = f"{'≤' if settings.patience else ''}{_format_duration(snapshot.remaining_seconds)} left"
        is_rewound = snapshot.frame_mode == "rewound"
        activity = _describe_activity(snapshot)
        if not activity and snapshot.paced and status == "running":
            activity = "paced: f for full speed"
        end = line.write_right_aligned(
            line.width, 0, activity, palette.accent if is_rewound else palette.muted, BOLD * is_rewound
        )
        bar_width = max(min(end - x - (12 if snapshot.state.is_active else 0) - 2, 60), 0)
        half_cell_count = int(2 * bar_width * snapshot.progress)
        line.write_text(x, 0, "━" * bar_width if palette.depth else "─" * bar_width, palette.faint)
        line.write_text(x, 0, "━" * (half_cell_count // 2) + "╸" * (half_cell_count % 2), color)
        line.write_text(
            x + bar_width + bool(bar_width), 0, remaining_text, palette.muted, max_width=end - x - bar_width - 1
        )
