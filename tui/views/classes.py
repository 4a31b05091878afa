"""The Classes view: a scrollable confusion matrix with per-class precision, recall and F1."""

import numpy as np
from rich.cells import cell_len

from core.data.metadata import SPLIT_NAMES
from core.inspection.frames import Frame, Scene
from core.settings.traits import Trait
from tui.plots.canvas import BOLD, REVERSE, Canvas
from tui.plots.palette import DEFAULT_COLOR, TRUECOLOR
from tui.plots.shading import compute_heat_color
from tui.state.run_watcher import RunSnapshot
from tui.views.view import NO_LABELLED_ROW_MESSAGE, View, make_binding, select_option


def compute_class_scores(confusion: np.ndarray) -> np.ndarray:
    """Return precision, recall and F1 from `confusion`, with shape (classes, 3) and NaN where undefined."""
    true_positives, predicted_counts, support = np.diag(confusion), confusion.sum(axis=0), confusion.sum(axis=1)
    with np.errstate(invalid="ignore"):
        return np.column_stack(
            [
                true_positives / predicted_counts,
                true_positives / support,
                2 * true_positives / (predicted_counts + support),
            ]
        )


def get_visible_range(item_count: int, capacity: int, cursor: int) -> range:
    """Return the range of at most `capacity` of `item_count` items that is best centred on `cursor`."""
    start = max(0, min(cursor - capacity // 2, item_count - capacity))
    return range(start, min(item_count, start + max(capacity, 0)))


class ClassesView(View):
    """Shows the confusion matrix of one split."""

    TITLE = "Classes"
    BINDINGS = [
        make_binding("v", "turn('split')", "v split", "The test, validation or training rows"),
        make_binding("down", "turn('cursor')", "↑↓ class", "The next class"),
        make_binding("up", "turn('cursor', -1)", "", "The previous class"),
        make_binding("pagedown", "turn('cursor', 10)", "", "Ten classes on"),
        make_binding("pageup", "turn('cursor', -10)", "", "Ten classes back"),
    ]
    split = cursor = 0

    @classmethod
    def suits(cls, snapshot: RunSnapshot) -> bool:
        return snapshot.task.has_trait(Trait.CLASSES)

    def handle_scroll(self, line_count: int) -> None:
        self.action_turn("cursor", line_count)

    def draw_frame(self, canvas: Canvas, snapshot: RunSnapshot, scene: Scene, frame: Frame) -> None:
        assert frame.confusion is not None
        if not (split_indices := [index for index in (2, 1, 0) if frame.confusion[index].any()]):
            self.draw_message(canvas, NO_LABELLED_ROW_MESSAGE)
            return
        palette, class_count, split_index = self.palette, len(scene.legend), select_option(split_indices, self.split)
        confusion, self.cursor = frame.confusion[split_index], min(max(self.cursor, 0), class_count - 1)
        cell_width, max_name_width = len(str(confusion.max())) + 1, max(map(cell_len, scene.legend)) + 1
        is_wide = canvas.width >= 33 + min(max_name_width, 12) + cell_width * class_count
        headings: tuple[str, ...] = ("precision", "recall", "F1", "n") if is_wide else ("P", "R", "F1")
        if canvas.width < 36:
            headings = ()
        widths = [max(len(heading), 6) + 1 if is_wide else 4 for heading in headings]
        available_width = canvas.width - sum(widths) - 2
        name_width = min(
            max_name_width, max(min(24, available_width - cell_width * class_count), 5 if class_count < 10 else 10)
        )
        cell_height = max(
            1, min((canvas.height - 4) // class_count, (available_width - name_width) // class_count // 2, 5)
        )
        cell_height -= cell_height == 4  # use a height of 3, so that the count is centred vertically
        # Prefer narrow cells that show every class to wide cells that show every digit.
        cell_width = (
            min((available_width - name_width) // class_count, max(cell_width, 3 * cell_height + 2)) or cell_width
        )
        rows = get_visible_range(class_count, (canvas.height - 3) // cell_height, self.cursor)
        columns = get_visible_range(class_count, (available_width - name_width) // cell_width, self.cursor)

        # Padding between a count and the right edge of its cell.
        inset = max(cell_width - len(str(confusion.max())), 0) // 2
        right_edges = 2 + name_width + cell_width * len(columns) + np.cumsum(widths)
        for heading, right_edge in zip(headings, right_edges, strict=True):
            canvas.write_right_aligned(right_edge, 1, heading, palette.muted)
        for index, label in enumerate(columns):
            x = 2 + name_width + index * cell_width + cell_width - 1 - inset
            canvas.write_text(x, 1, palette.get_glyph(label), palette.get_color(label))
        scores = compute_class_scores(confusion)
        for index, label in enumerate(rows):
            line, y = canvas[2 + index * cell_height : 2 + (index + 1) * cell_height], (cell_height - 1) // 2
            line.write_text(0, y, palette.get_glyph(label), palette.get_color(label))
            line.write_text(
                2, y, scene.legend[label], style_flags=REVERSE * (label == self.cursor), max_width=name_width - 1
            )
            for column_index, column in enumerate(columns):
                cell = line[
                    :, 2 + name_width + column_index * cell_width : 2 + name_width + (column_index + 1) * cell_width
                ]
                self._draw_cell(cell, confusion[label, column], confusion[label].sum(), label == column, inset)
            score_texts = ["-" if np.isnan(score) else f"{100 * score:.{int(is_wide)}f}" for score in scores[label]]
            for score_text, right_edge in zip([*score_texts, f"{confusion[label].sum():,}"], right_edges, strict=False):
                line.write_right_aligned(right_edge, y, score_text)

        description = f"{confusion.sum():,} {SPLIT_NAMES[split_index]} rows"
        if len(rows) < class_count:
            description += f" · {rows.start + 1}-{rows.stop} of {class_count}"
        if len(columns) < class_count:
            description += " · w for more"
        captions = [
            f"{description} · true class down, predicted across",
            f"{description} · true ↓ predicted →",
            description,
        ]
        canvas.write_first_fitting(0, captions, palette.muted)
        self._draw_errors(
            canvas[min(2 + len(rows) * cell_height + 1, canvas.height - 1) :], scene, confusion[self.cursor]
        )

    def _draw_cell(self, cell: Canvas, count: int, support: int, is_diagonal: bool, inset: int) -> None:
        palette, text = self.palette, str(count or "·")
        text = text if len(text) <= cell.width else "■"
        color = palette.accent if is_diagonal else palette.error
        if count and palette.depth == TRUECOLOR:
            cell.background[:] = compute_heat_color(palette, color, (count / support) ** 0.75, 0.55)
            color = DEFAULT_COLOR
        cell.write_right_aligned(
            cell.width - inset, (cell.height - 1) // 2, text, color if count else palette.faint, BOLD * is_diagonal
        )

    def _draw_errors(self, canvas: Canvas, scene: Scene, counts: np.ndarray) -> None:
        """List the misclassifications of the class under the cursor, since their columns may be scrolled out of
        view.
        """
        confused_labels = [
            label for label in np.argsort(-counts, kind="stable") if counts[label] and label != self.cursor
        ]
        confused_text = ", ".join(f"{scene.legend[label]} ({counts[label]})" for label in confused_labels[:6])
        description = (
            f"taken for {confused_text}" if confused_text else "no mistakes" if counts.any() else "no rows here"
        )
        x = canvas.write_text(
            0, 0, scene.legend[self.cursor], self.palette.get_color(self.cursor), max_width=canvas.width // 3
        )
        canvas.write_text(x, 0, f": {description}", self.palette.muted)
