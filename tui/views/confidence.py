"""The Trust view: a reliability diagram and, for binary tasks, a precision-recall curve with a threshold."""

import numpy as np

from core.inspection.frames import Frame, Scene
from core.inspection.label_selection import pool_labels
from core.settings.traits import Trait
from core.tasks.curves import (
    compute_calibration_error,
    compute_reliability_curve,
    compute_top_k_metrics,
    count_positives_by_threshold,
)
from core.tasks.metrics import TOP_K_VALUES
from tui.plots.axes import Axes
from tui.plots.canvas import BOLD, Canvas
from tui.state.run_watcher import RunSnapshot
from tui.views.label_selector import LABEL_BINDINGS, LabelSelectorView
from tui.views.view import NO_LABELLED_ROW_MESSAGE, get_split_names, get_split_rows, make_binding, select_option

PERCENT_TICKS = ((0.0, "0"), (0.5, "50"), (1.0, "100"))
UNIT_SQUARE = (-0.02, 1.02, -0.02, 1.02)
FLAGGED_COUNT_FACTOR = 1.15  # each key press multiplies or divides the number of flagged rows by this factor


class ConfidenceView(LabelSelectorView):
    """Shows a classifier's calibration and the effect of its decision threshold."""

    TITLE = "Trust"
    BINDINGS = [
        make_binding("up", "turn('threshold_steps')", "↑↓ threshold", "Flag fewer rows, at a higher threshold"),
        make_binding("down", "turn('threshold_steps', -1)", "", "Flag more rows, at a lower threshold"),
        make_binding("m", "turn('curve_index')", "m curve", "Precision against recall, or how far confidence holds"),
        make_binding("v", "turn('split')", "v split", "The test, validation or training rows"),
        *LABEL_BINDINGS,
    ]
    threshold_steps = curve_index = split = 0

    @classmethod
    def suits(cls, snapshot: RunSnapshot) -> bool:
        return snapshot.task.has_trait(Trait.PROBABILITIES)

    def handle_scroll(self, line_count: int) -> None:
        self.action_turn("threshold_steps", -1 if line_count > 0 else 1)

    def draw_frame(self, canvas: Canvas, snapshot: RunSnapshot, scene: Scene, frame: Frame) -> None:
        if not (splits := get_split_names(scene)):
            self.draw_message(canvas, NO_LABELLED_ROW_MESSAGE)
            return
        split, (scene, frame) = select_option(splits[::-1], self.split), self.apply_label_selection(scene, frame)
        if scene.indicators is not None:
            scene, frame = pool_labels(scene, frame)
        rows, positive = get_split_rows(scene, split), scene.positive
        if positive is None or not (scene.labels[rows] == positive).any():
            self._draw_reliability(canvas, scene, frame, rows, split)
        elif canvas.width >= 90:
            self._draw_precision_recall(canvas[:, : canvas.width // 2 - 1], scene, frame, rows, split)
            self._draw_reliability(canvas[:, canvas.width // 2 + 1 :], scene, frame, rows, split)
        else:
            select_option([self._draw_precision_recall, self._draw_reliability], self.curve_index)(
                canvas, scene, frame, rows, split
            )

    def _make_axes(self, canvas: Canvas) -> Axes:
        return Axes(canvas, UNIT_SQUARE).draw_frame(self.palette, PERCENT_TICKS, PERCENT_TICKS)

    def _draw_reliability(self, canvas: Canvas, scene: Scene, frame: Frame, rows: np.ndarray, split: str) -> None:
        palette, probabilities = self.palette, frame.probabilities[rows]
        confidence, is_correct = probabilities.max(axis=1), probabilities.argmax(axis=1) == scene.labels[rows]
        bin_counts, bin_confidences, bin_accuracies = compute_reliability_curve(confidence, is_correct)
        canvas.write_first_fitting(0, [f"{split} · % right ↑ against % claimed →", "right ↑ claimed →"], palette.muted)
        axes = self._make_axes(canvas[1:-1])
        axes.draw_line(np.array([0, 1]), np.array([0, 1]), palette.faint)
        axes.draw_line(bin_confidences[bin_counts >= 10], bin_accuracies[bin_counts >= 10], palette.accent)
        glyphs = np.where(bin_counts >= 10, "●", "○")  # hollow markers for bins with too few rows to be reliable
        axes.draw_scatter(
            np.column_stack([bin_confidences, bin_accuracies]), glyphs, np.full(len(bin_counts), palette.accent)
        )
        summary = f"claims {confidence.mean():.0%}, right on {is_correct.mean():.0%}"
        error_text = f"mean gap {compute_calibration_error(confidence, is_correct):.1%}"
        canvas.write_first_fitting(canvas.height - 1, [f"{summary} · {error_text}", summary])

    def _draw_precision_recall(self, canvas: Canvas, scene: Scene, frame: Frame, rows: np.ndarray, split: str) -> None:
        assert scene.positive is not None
        palette, name = self.palette, scene.classes[scene.positive]
        is_positive, probabilities = scene.labels[rows] == scene.positive, frame.probabilities[rows, scene.positive]
        thresholds, flagged_counts, true_positives = count_positives_by_threshold(is_positive, probabilities)
        recall, precision = true_positives / true_positives[-1], true_positives / flagged_counts
        index = self._select_threshold(flagged_counts, int((frame.predicted[rows] == scene.positive).sum()))
        canvas.write_first_fitting(
            0, [f"{split} · precision ↑ against recall → for {name}", f"precision ↑ recall → {name}"], palette.muted
        )
        axes = self._make_axes(canvas[1:-2])
        # Precision of a random classifier.
        axes.draw_line(np.array([0, 1]), np.full(2, is_positive.mean()), palette.faint)
        corner_indices = np.flatnonzero(
            np.diff(true_positives, prepend=-1) + np.diff(true_positives, append=true_positives[-1] + 1)
        )
        plotted_indices = corner_indices[:: len(corner_indices) // 400 + 1]
        axes.draw_line(recall[plotted_indices], precision[plotted_indices], palette.get_color(scene.positive))
        axes.draw_scatter(np.array([[recall[index], precision[index]]]), np.array(["◉"]), np.array([palette.error]))
        threshold_text = f"from {thresholds[index]:.2g}: {flagged_counts[index]:,} flagged"
        short_summary = f"{precision[index]:.0%} right, {recall[index]:.0%} found"
        line = canvas[-2:-1]
        line.write_first_fitting(
            0,
            [
                f"{threshold_text}, precision {precision[index]:.0%}, recall {recall[index]:.0%}",
                f"{threshold_text}, {short_summary}",
                short_summary,
            ],
        )
        line.style_flags[:] = BOLD
        scores = compute_top_k_metrics(is_positive, probabilities)
        top_k_texts = [
            f"{top}: {scores[f'precision_at_{top}']:.0%}" for top in TOP_K_VALUES if f"precision_at_{top}" in scores
        ]
        if top_k_texts and len(scene.ids) == scene.sample_count:
            canvas.write_text(0, canvas.height - 1, f"right in the top {'  '.join(top_k_texts)}", palette.muted)

    def _select_threshold(self, flagged_counts: np.ndarray, predicted_positive_count: int) -> int:
        """Return the index of the selected threshold: the model's, moved by at least one row per key press."""
        index = min(int(np.searchsorted(flagged_counts, predicted_positive_count)), len(flagged_counts) - 1)
        for step_count in range(abs(self.threshold_steps)):
            if self.threshold_steps > 0:
                next_index = min(
                    index - 1, int(np.searchsorted(flagged_counts, flagged_counts[index] / FLAGGED_COUNT_FACTOR))
                )
            else:
                next_index = max(
                    index + 1, int(np.searchsorted(flagged_counts, flagged_counts[index] * FLAGGED_COUNT_FACTOR)) - 1
                )
            if not 0 <= next_index < len(flagged_counts):
                self.threshold_steps = step_count if self.threshold_steps > 0 else -step_count
                break
            index = next_index
        return index
