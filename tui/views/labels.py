"""The Labels view of a multi-label run: each label's counts, precision, recall and F1."""

import numpy as np
from rich.cells import cell_len

from core.data.metadata import SPLIT_NAMES
from core.inspection.frames import Frame, Scene
from core.settings.traits import Trait
from core.tasks.curves import compute_label_scores
from tui.plots.canvas import BOLD, Canvas
from tui.state.run_watcher import RunSnapshot
from tui.views.view import View, make_binding, select_option

SORT_ORDERS = ("most frequent first", "lowest F1 first", "highest F1 first")
HEADINGS = ("true", "pred.", "P", "R", "F1")
WIDE_HEADINGS = ("true", "predicted", "precision", "recall", "F1")
MIN_WIDE_WIDTH, MAX_NAME_WIDTH, MAX_BAR_WIDTH = 66, 24, 30


class LabelsView(View):
    """Lists the scores of each label on one split, below their micro average."""

    TITLE = "Labels"
    BINDINGS = [
        make_binding("v", "turn('split')", "v split", "The test, validation or training rows"),
        make_binding("o", "turn('order_index')", "o order", "Sort by frequency or by F1"),
        make_binding("down", "turn('first_row')", "↑↓ more", "Scroll through the labels"),
        make_binding("up", "turn('first_row', -1)", "", "Scroll back"),
        make_binding("pagedown", "turn('first_row', 10)", "", "Ten labels on"),
        make_binding("pageup", "turn('first_row', -10)", "", "Ten labels back"),
    ]
    split = order_index = first_row = 0

    @classmethod
    def suits(cls, snapshot: RunSnapshot) -> bool:
        return snapshot.task.has_trait(Trait.MULTILABEL)

    def handle_scroll(self, line_count: int) -> None:
        self.action_turn("first_row", line_count)

    def draw_frame(self, canvas: Canvas, snapshot: RunSnapshot, scene: Scene, frame: Frame) -> None:
        assert frame.label_counts is not None
        if not (split_indices := [index for index in (2, 1, 0) if frame.label_counts[index].any()]):
            self.draw_message(canvas, "No row has a label, and none is predicted.")
            return
        palette, split_index = self.palette, select_option(split_indices, self.split)
        # The last column holds the totals, whose scores are the micro averages.
        counts = np.column_stack([frame.label_counts[split_index], frame.label_counts[split_index].sum(axis=1)])
        scores, names = compute_label_scores(counts), [*scene.legend, "all"]
        sort_key = select_option([-counts[2], scores[2], -scores[2]], self.order_index)
        order, capacity = np.argsort(sort_key[:-1], kind="stable"), canvas.height - 3
        first_row = max(0, min(self.first_row, len(order) - capacity))
        if snapshot is self.snapshots[-1]:
            self.first_row = first_row
        visible_labels = order[first_row : first_row + capacity].tolist()

        headings = WIDE_HEADINGS if canvas.width >= MIN_WIDE_WIDTH else HEADINGS
        cell_lengths = [len(f"{counts.max():,}")] * 2 + [3] * 3
        widths = [max(len(heading), length) + 1 for heading, length in zip(headings, cell_lengths, strict=True)]
        name_width = max(3, min(max(map(cell_len, names)), MAX_NAME_WIDTH, canvas.width - sum(widths) - 2))
        right_edges = (2 + name_width + np.cumsum(widths)).tolist()
        bar_width = min(canvas.width - right_edges[-1] - 1, MAX_BAR_WIDTH)
        for heading, right_edge in zip(headings, right_edges, strict=True):
            canvas.write_right_aligned(right_edge, 1, heading, palette.muted)
        for y, label in enumerate([-1, *visible_labels], 2):
            _, predicted_count, true_count = counts[:, label]
            is_defined = predicted_count, true_count, predicted_count + true_count
            cells = [f"{true_count:,}", f"{predicted_count:,}"]
            cells += [
                f"{100 * score:.0f}" if count else "-"
                for score, count in zip(scores[:, label], is_defined, strict=True)
            ]
            color = palette.accent if label < 0 else palette.get_color(label)
            canvas.write_text(0, y, "" if label < 0 else palette.get_glyph(label), color)
            canvas.write_text(2, y, names[label], style_flags=BOLD * (label < 0), max_width=name_width)
            for cell, right_edge in zip(cells, right_edges, strict=True):
                canvas.write_right_aligned(right_edge, y, cell)
            canvas.write_text(right_edges[-1] + 1, y, "━" * round(scores[2, label] * bar_width), color)

        fragments = [f"{SPLIT_NAMES[split_index]} rows", f"threshold {frame.threshold:.2g}"]
        if len(visible_labels) < len(order):
            fragments.append(f"{first_row + 1}-{first_row + len(visible_labels)} of {len(order):,}")
        fragments.append(select_option(SORT_ORDERS, self.order_index))
        captions = [" · ".join(fragments[:count]) for count in range(len(fragments), 0, -1)]
        canvas.write_first_fitting(0, captions, palette.muted)
