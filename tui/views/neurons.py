"""The Neurons view: one heat map per hidden unit, showing its activation over the plane."""

import math

import numpy as np

from core.inspection.frames import Frame, Scene
from core.inspection.projection import interpolate_axis
from tui.plots.axes import Axes
from tui.plots.canvas import BOLD, Canvas
from tui.plots.shading import paint_heatmap
from tui.state.run_watcher import RunSnapshot
from tui.views.view import View, make_binding, select_option

MIN_TILE_SIZE = 11, 5  # width and height in cells, including the label and the gap
NEIGHBOR_COUNT = 3


def _compute_grid(unit_count: int, width: int, height: int) -> tuple[int, int, int]:
    """Return the column count, tile width and tile height that give the largest tiles."""

    def compute_tile_size(column_count: int) -> float:
        return min(width // column_count - 1, 2.6 * (height // math.ceil(unit_count / column_count) - 1))

    max_column_count = max(1, width // MIN_TILE_SIZE[0])
    column_count = max(range(1, max_column_count + 1), key=compute_tile_size)
    column_count = column_count if compute_tile_size(column_count) >= MIN_TILE_SIZE[0] - 1 else max_column_count
    tile_height = min(height, max(height // math.ceil(unit_count / column_count), MIN_TILE_SIZE[1]))
    tile_width = min(width // column_count, max(4 * tile_height, MIN_TILE_SIZE[0]))
    return column_count, tile_width, min(tile_height, tile_width // 2 + 2)


def _compute_tiles(snapshot: RunSnapshot, scene: Scene, activations: np.ndarray, tile: Canvas) -> np.ndarray:
    """Resample `activations` to the size of `tile`, with shape (units, pixel rows from the top, columns) in 0-1."""
    activations = activations.astype(np.float32) / 255
    if activations.ndim == 3:
        xs, ys = Axes(tile, (0, 1, 0, 1)).compute_pixel_centers(2)
        return interpolate_axis(interpolate_axis(activations, ys, 1), xs, 2)
    # Without an input plane, each pixel is the mean activation of its nearest rows in the projection.
    points = (
        Axes(tile, snapshot.projection.extent)
        .normalize_points(snapshot.projection.points[scene.probed_rows])
        .astype(np.float32)
    )
    xs, ys = (coordinates.astype(np.float32) for coordinates in Axes(tile, (0, 1, 1, 0)).compute_pixel_centers(2))
    distances = ((ys[:, None] - points[:, 1]) ** 2)[:, None] + (xs[:, None] - points[:, 0]) ** 2
    nearest = np.argpartition(distances, min(NEIGHBOR_COUNT, len(points) - 1), axis=-1)[..., :NEIGHBOR_COUNT]
    return activations[:, nearest].mean(axis=-1)


class NeuronsView(View):
    """Shows the activations and outgoing weights of the units of one hidden layer."""

    TITLE = "Neurons"
    BINDINGS = [
        make_binding("l", "turn('hidden_layer')", "l layer", "The next hidden layer"),
        make_binding("down", "turn('first_row')", "↑↓ more", "Scroll through the units"),
        make_binding("up", "turn('first_row', -1)", "", "Scroll back"),
    ]
    hidden_layer = first_row = 0

    @classmethod
    def suits(cls, snapshot: RunSnapshot) -> bool:
        return len(snapshot.scene.shape) > 2 if snapshot.scene else "hidden" in snapshot.setting_values

    def handle_scroll(self, line_count: int) -> None:
        self.action_turn("first_row", 1 if line_count > 0 else -1)

    def draw_frame(self, canvas: Canvas, snapshot: RunSnapshot, scene: Scene, frame: Frame) -> None:
        palette, layer_count = self.palette, len(frame.responses)
        layer = select_option(range(layer_count), self.hidden_layer)
        activations, outgoing_weights, is_dead = (
            frame.responses[layer],
            frame.outgoing_weights[layer],
            frame.is_dead[layer],
        )
        is_signed = layer == layer_count - 1 and scene.shape[-1] == 1
        area = canvas[1:-1]
        column_count, width, height = _compute_grid(len(activations), area.width + 1, area.height)
        row_count = area.height // height
        first_row = max(0, min(self.first_row, math.ceil(len(activations) / column_count) - row_count))
        if snapshot is self.snapshots[-1]:
            self.first_row = first_row
        units = range(len(activations))[first_row * column_count : (first_row + row_count) * column_count]

        tiles = _compute_tiles(snapshot, scene, activations[units.start : units.stop], area[1:height, : width - 1])
        for index, unit in enumerate(units):
            y, x = index // column_count * height, index % column_count * width
            tile = area[y : y + height, x : x + width - 1]
            color = palette.get_color(int(outgoing_weights[unit] > 0)) if is_signed else palette.accent
            paint_heatmap(tile[1:], palette, tiles[index] * (not is_dead[unit]), color)
            end = tile.write_text(0, 0, f"#{unit + 1}", style_flags=BOLD) + 1
            if is_dead[unit]:
                tile.write_text(end, 0, "dead", palette.error, BOLD)
            else:
                tile.write_text(end, 0, format(outgoing_weights[unit], "+.2f" if is_signed else ".2f"), color)

        range_text = f"{units.start + 1}-{units.stop} of " if len(units) < len(is_dead) else ""
        description = f"layer {layer + 1}/{layer_count} · units {range_text}{len(is_dead)} · {is_dead.sum()} dead"
        plane_name = "the input plane" if activations.ndim == 3 else "the projection"
        canvas.write_first_fitting(
            0, [f"{description} · each unit's response over {plane_name}", description], palette.muted
        )
        effect = f"favours {scene.classes[-1]}" if scene.classes else "raises the prediction"
        weight_text = f"outgoing weight: + {effect}" if is_signed else "size of outgoing weights"
        canvas.write_first_fitting(
            canvas.height - 1, [f"unit, {weight_text} · on {plane_name}", f"unit, {weight_text}"], palette.muted
        )
