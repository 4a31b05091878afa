"""The Boundary view: decision regions shaded by confidence, with the samples plotted on top."""

import numpy as np

from core.inspection.frames import Frame, Scene, compute_softmax
from core.inspection.label_selection import find_errors
from core.inspection.projection import Projection, compute_projection
from core.settings.traits import Trait
from tui.plots.axes import Axes
from tui.plots.braille import draw_dots
from tui.plots.canvas import Canvas
from tui.plots.markers import Markers, build_class_legend, draw_legend, mark_selected_point
from tui.plots.palette import ERROR_GLYPH, UNLABELLED_GLYPH
from tui.plots.shading import paint_regions
from tui.state.run_watcher import RunSnapshot
from tui.views.label_selector import LABEL_BINDINGS, LabelSelectorView
from tui.views.view import (
    format_sample_note,
    get_node_name,
    get_split_names,
    get_split_rows,
    make_binding,
    select_option,
)


class BoundaryView(LabelSelectorView):
    """Plots a classifier's decision regions on the input plane or a 2-D projection."""

    TITLE = "Boundary"
    SHOWS_ALL_LABELS = False
    BINDINGS = [
        *LABEL_BINDINGS,
        make_binding("h", "turn('hard_regions')", "h hard", "Hard regions, or regions shaded by confidence"),
        make_binding("v", "turn('split')", "v split", "Show all points, or those of one split"),
        make_binding("m", "turn('mark_errors')", "m mistakes", "Mark the mistakes, or leave them unmarked"),
        make_binding("d", "turn('use_dots')", "d dots", "Fine dots, or a glyph for each class"),
    ]
    hard_regions = split = use_dots = 0
    mark_errors = 1

    @classmethod
    def suits(cls, snapshot: RunSnapshot) -> bool:
        return not snapshot.task.has_trait(Trait.REGRESSION)

    def draw_frame(self, canvas: Canvas, snapshot: RunSnapshot, scene: Scene, frame: Frame) -> None:
        palette, (scene, frame) = self.palette, self.apply_label_selection(scene, frame)
        projection = snapshot.projection if scene is snapshot.scene else compute_projection(scene, frame)
        if not np.ptp(frame.outputs, axis=0).any() and projection.agreement is not None:
            self.draw_message(canvas, "The model gives every row the same scores, so there is no boundary to draw.")
            return
        split = select_option(["all", *get_split_names(scene)], self.split)
        rows = get_split_rows(scene, split)
        labels = scene.labels[rows]
        is_misclassified = find_errors(scene, frame)[rows] & bool(self.mark_errors % 2)
        legend_entries = build_class_legend(
            palette, [f"{palette.get_texture(index)} {name}".strip() for index, name in enumerate(scene.legend)]
        )
        legend_entries = (
            [(ERROR_GLYPH, palette.muted, f"{is_misclassified.sum():,} wrong"), *legend_entries]
            if self.mark_errors % 2
            else legend_entries
        )
        legend_entries += [(UNLABELLED_GLYPH, palette.muted, "no label")] if (labels < 0).any() else []
        # Limit the height, so that the aspect ratio stays near 1 in a narrow pane.
        canvas = canvas[: canvas.width * 3 // 5 + 6]
        canvas = self._draw_caption(
            canvas, projection, ["" if split == "all" else f"{split} points", format_sample_note(scene)]
        )
        axes = Axes(draw_legend(canvas, palette, legend_entries), projection.extent).draw_frame(palette)
        self._draw_regions(axes, projection)

        marks = Markers.from_labels(palette, labels)
        marks.glyphs[is_misclassified] = ERROR_GLYPH
        # Rows are often sorted by class. After shuffling, a cell with several points shows each class in proportion to
        # its frequency there.
        order = np.random.default_rng(0).permutation(len(rows))
        has_few_errors = is_misclassified.sum() < axes.area.chars.size / 40
        order = order[np.argsort((labels[order] >= 0) + 2 * (is_misclassified[order] & has_few_errors), kind="stable")]
        points = projection.points[rows]
        if self.use_dots % 2:
            draw_dots(axes, points[order], marks.colors[order])
            order = order[is_misclassified[order] & has_few_errors]
        axes.draw_scatter(points[order], marks.glyphs[order], marks.colors[order])
        if (row := self.find_selected_row(scene)) is not None:
            mark_selected_point(axes, projection.points[row], get_node_name(scene, row))

    def _draw_caption(self, canvas: Canvas, projection: Projection, notes: list[str]) -> Canvas:
        """Draw the caption and return the canvas below it."""
        note = ", ".join(filter(None, notes))
        captions = [
            f"{projection.title} · {projection.axis_labels[1]} against {projection.axis_labels[0]}",
            projection.title,
            projection.short_title,
        ]
        if note and len(projection.title) + len(note) + 3 <= canvas.width:
            captions, note = [f"{caption} · {note}" for caption in captions], ""
        canvas.write_first_fitting(0, captions, self.palette.muted)
        canvas.write_text(0, 1, note, self.palette.muted)
        return canvas[2 if note else 1 :]

    def _draw_regions(self, axes: Axes, projection: Projection) -> None:
        probabilities = compute_softmax(projection.compute_outputs(*axes.compute_pixel_centers(2)))
        second_probability, top_probability = np.moveaxis(np.sort(probabilities, axis=-1)[..., -2:], -1, 0)
        confidence = (
            np.ones_like(top_probability)
            if self.hard_regions % 2
            else (top_probability - second_probability) / (top_probability + second_probability)
        )
        paint_regions(axes.area, self.palette, probabilities.argmax(axis=-1), confidence)
