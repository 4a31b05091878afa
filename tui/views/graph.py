"""The Graph view: nodes and edges on a force-directed layout, computed in a background thread."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from textual.worker import Worker, WorkerState

from core.data.metadata import TRAIN
from core.graph.layout import MAX_HOP_COUNT, compute_force_layout, extract_neighborhood
from core.inspection.frames import Frame, Scene
from core.inspection.label_selection import find_errors
from core.settings.traits import Trait
from tui.plots.axes import Axes, Extent
from tui.plots.canvas import Canvas
from tui.plots.color_scale import ColorScale
from tui.plots.markers import LegendEntry, Markers, build_class_legend, compute_extent, draw_legend, draw_network
from tui.plots.palette import ERROR_GLYPH, UNLABELLED_GLYPH
from tui.state.run_watcher import RunSnapshot
from tui.views.label_selector import LABEL_BINDINGS, LabelSelectorView
from tui.views.review.graph_labels import draw_node_labels
from tui.views.view import get_node_name, make_binding, select_option

MAX_FULL_GRAPH_NODE_COUNT = 3500  # larger graphs are shown as a subgraph
SUBGRAPH_NODE_COUNT, EGO_GRAPH_NODE_COUNT = 600, 80  # for a larger graph; around the selected node
COLOR_MODES = ("prediction", "truth", "error")
MULTILABEL_COLOR_NAMES = {"prediction": "top label", "truth": "a true label", "error": "top label's error"}
LayoutKey = tuple[str, int | None, int]  # scene id, centre row or None, maximum node count


@dataclass(frozen=True)
class GraphLayout:
    """The scene rows of a subgraph, their 2-D positions, and the edges between them."""

    rows: np.ndarray
    points: np.ndarray
    edges: np.ndarray  # pairs of indices into `rows`


def _compute_layout(scene: Scene, layout_key: LayoutKey) -> tuple[LayoutKey, GraphLayout]:
    assert scene.edges is not None
    (_, center, max_node_count), rows, edges = layout_key, np.arange(len(scene.ids)), scene.edges
    if center is not None:
        rows, edges = extract_neighborhood(
            len(rows), edges, center, max_node_count, 2 if max_node_count == EGO_GRAPH_NODE_COUNT else MAX_HOP_COUNT
        )
    return layout_key, GraphLayout(rows, compute_force_layout(len(rows), edges), edges)


class GraphView(LabelSelectorView):
    """Draws the graph, coloured by prediction, label or error, with zoom and pan."""

    TITLE = "Graph"
    BINDINGS = [
        make_binding("o", "turn('color_mode')", "o colour", "Colour by prediction, truth or error"),
        *LABEL_BINDINGS,
        make_binding("z", "zoom(1.6)", "z/Z zoom", "Zoom in, on the chosen node if there is one"),
        make_binding("Z", "zoom(0.625)", "", "Zoom out"),
        make_binding("h,shift+left", "pan(-1, 0)", "hjkl pan", "Pan left"),
        make_binding("j,down,shift+down", "pan(0, 1)", "", "Pan down"),
        make_binding("k,up,shift+up", "pan(0, -1)", "", "Pan up"),
        make_binding("l,shift+right", "pan(1, 0)", "", "Pan right"),
        make_binding("g", "turn('gray_training')", "g grey", "Show the training nodes in grey"),
        make_binding("a", "around", "a around", "Only the neighbourhood of the node chosen in Nodes"),
        make_binding("0", "zoom(0)", "0 whole", "Zoom all the way out"),
    ]
    color_mode = gray_training = 0

    def __init__(self) -> None:
        super().__init__()
        self.zoom_factor, self.shows_ego_graph = 1.0, False
        self.view_center = np.array([0.5, 0.5])  # as fractions of the layout's extent, from its top left
        self._layouts: dict[LayoutKey, GraphLayout | None] = {}  # None while the layout is being computed

    @classmethod
    def suits(cls, snapshot: RunSnapshot) -> bool:
        return snapshot.data_summary.edges is not None and snapshot.task.has_trait(Trait.NODES)

    def action_zoom(self, factor: float) -> None:
        scene, _ = self._get_explanation_scene(self.snapshots[-1]) or (self.snapshots[-1].scene, None)
        if (
            scene
            and self.zoom_factor == 1
            and (layout := self._layouts.get(self._get_layout_key(self.snapshots[-1], scene)))
        ):
            for point in layout.points[layout.rows == self.find_selected_row(scene)]:
                left, right, bottom, top = compute_extent(layout.points)
                self.view_center = (point - (left, top)) / (right - left, bottom - top)
        self.zoom_factor = min(max(self.zoom_factor * factor, 1.0), 100.0)
        self.action_pan(0, 0)

    def action_pan(self, right: int, down: int) -> None:
        half_extent = 0.5 / self.zoom_factor
        self.view_center = (self.view_center + np.array([right, down]) * half_extent / 2.5).clip(
            half_extent, 1 - half_extent
        )
        self.redraw_canvas()

    def action_around(self) -> None:
        if self.selected_id is None:
            self.notify("Choose a node first: open Nodes and press Enter on one.")
        self.shows_ego_graph = self.selected_id is not None and not self.shows_ego_graph
        self.action_zoom(0)

    def _get_explanation_scene(self, snapshot: RunSnapshot) -> tuple[Scene, Frame] | None:
        """Return the explanation's scene and frame if the run's scene is a sample; otherwise None.

        A sample may lack the explained node and most of its neighbours.
        """
        is_sample = snapshot.scene is not None and len(snapshot.scene.ids) < snapshot.scene.sample_count
        return (
            self.explanation.neighborhood_view
            if self.explanation and is_sample and snapshot is self.snapshots[-1]
            else None
        )

    def _get_layout_key(self, snapshot: RunSnapshot, scene: Scene) -> LayoutKey:
        row = self.find_selected_row(scene)
        if scene is not snapshot.scene:
            return " ".join(scene.ids), row, EGO_GRAPH_NODE_COUNT
        if self.shows_ego_graph and row is not None:
            return snapshot.run_id, row, EGO_GRAPH_NODE_COUNT
        if len(scene.ids) <= MAX_FULL_GRAPH_NODE_COUNT and len(scene.ids) == scene.sample_count:
            return snapshot.run_id, None, MAX_FULL_GRAPH_NODE_COUNT
        assert scene.edges is not None
        hub = int(np.bincount(scene.edges.ravel(), minlength=1).argmax())
        return snapshot.run_id, hub if row is None else row, SUBGRAPH_NODE_COUNT

    def on_worker_state_changed(self, event: Worker.StateChanged) -> None:
        if event.state == WorkerState.SUCCESS and event.worker.result:
            layout_key, layout = event.worker.result
            self._layouts = dict([*self._layouts.items(), (layout_key, layout)][-8:])
            self.redraw_canvas()

    def draw_frame(self, canvas: Canvas, snapshot: RunSnapshot, scene: Scene, frame: Frame) -> None:
        scene, frame = self._get_explanation_scene(snapshot) or (scene, frame)
        layout_key = self._get_layout_key(snapshot, scene)
        if layout_key not in self._layouts:
            self._layouts[layout_key] = None
            self.run_worker(partial(_compute_layout, scene, layout_key), thread=True, description="layout")
        if (layout := self._layouts[layout_key]) is None:
            self.draw_message(canvas, "Laying out the graph…")
            return
        palette, color_mode = self.palette, select_option(COLOR_MODES, self.color_mode)
        scene, frame = self.apply_label_selection(scene, frame, snapshot.scene)
        marks, area = (self._build_class_markers if scene.classes else self._build_regression_markers)(
            canvas[1:], scene, frame, layout.rows, color_mode
        )
        axes = Axes(area, self._compute_viewport(layout))
        drawn_edge_count, visible_edge_count = draw_network(axes, palette, layout.points, layout.edges, marks)
        explanation = self.explanation.explanation if self.explanation and snapshot is self.snapshots[-1] else None
        draw_node_labels(axes, palette, scene, layout.rows, layout.points, self.find_selected_row(scene), explanation)

        node_text = f"{scene.sample_count:,} nodes"
        if (center := layout_key[1]) is not None:
            node_text = f"{len(layout.rows):,} of {scene.sample_count:,} near {get_node_name(scene, center)}"
        is_subsampled = drawn_edge_count < visible_edge_count
        edge_text = (
            f"{drawn_edge_count:,} of {visible_edge_count:,} edges" if is_subsampled else f"{len(layout.edges):,} edges"
        )
        zoom_text = f"×{self.zoom_factor:.1f}" if self.zoom_factor > 1 else ""
        short_edge_text = "some edges" if is_subsampled else ""
        color_name = color_mode if scene.indicators is None else MULTILABEL_COLOR_NAMES[color_mode]
        captions = (
            [node_text, edge_text, f"coloured by {color_name}", zoom_text],
            [node_text, color_name, short_edge_text, zoom_text],
        )
        canvas.write_first_fitting(0, [" · ".join(filter(None, fragments)) for fragments in captions], palette.muted)

    def _compute_viewport(self, layout: GraphLayout) -> Extent:
        left, right, bottom, top = compute_extent(layout.points)
        x, y = left + self.view_center[0] * (right - left), top - self.view_center[1] * (top - bottom)
        half_width, half_height = (right - left) / self.zoom_factor / 2, (top - bottom) / self.zoom_factor / 2
        return x - half_width, x + half_width, y - half_height, y + half_height

    def _build_regression_markers(
        self, canvas: Canvas, scene: Scene, frame: Frame, rows: np.ndarray, color_mode: str
    ) -> tuple[Markers, Canvas]:
        """Draw the legend, and return the markers of `rows` and the canvas above the legend."""
        assert scene.regression_target is not None
        y_true, predicted, (low, high) = scene.regression_target[rows], frame.outputs[rows, 0], scene.value_range
        values, name = predicted if color_mode == "prediction" else y_true, scene.label or "value"
        if color_mode == "error":
            values, name, low, high = np.abs(predicted - y_true), "error", 0, (high - low) / 3
        scale = ColorScale(self.palette, low, high)
        masked_values = np.where((scene.split_assignment[rows] == TRAIN) & bool(self.gray_training % 2), np.nan, values)
        return scale.build_markers(masked_values), scale.draw_legend(canvas, name)

    def _build_class_markers(
        self, canvas: Canvas, scene: Scene, frame: Frame, rows: np.ndarray, color_mode: str
    ) -> tuple[Markers, Canvas]:
        palette, y_true, predicted = self.palette, scene.labels[rows], frame.predicted[rows]
        marks = Markers.from_labels(palette, predicted if color_mode == "prediction" else y_true)
        legend_entries = list[LegendEntry]()
        if color_mode == "error":
            legend_entries = [
                (palette.get_glyph(0), palette.get_color(0), "right"),
                (ERROR_GLYPH, palette.error, "wrong"),
            ]
            is_error = find_errors(scene, frame)[rows]
            for (glyph, color, _), mask in zip(legend_entries, (~is_error, is_error), strict=True):
                marks.glyphs[mask & (y_true >= 0)], marks.colors[mask & (y_true >= 0)] = glyph, color
        legend_entries = legend_entries or build_class_legend(palette, scene.legend)
        if color_mode != "prediction" and (y_true < 0).any():
            legend_entries.append((UNLABELLED_GLYPH, palette.muted, "no label"))
        if self.gray_training % 2:
            legend_entries.insert(0, ("◌", palette.muted, "training"))
            is_training = scene.split_assignment[rows] == TRAIN
            marks.glyphs[is_training], marks.colors[is_training] = legend_entries[0][:2]
        return marks, draw_legend(canvas, palette, legend_entries)
