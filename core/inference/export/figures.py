"""Publication figures from a run's stored frames and log, showing the epoch of the best weights."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from core.data.metadata import SPLIT_NAMES
from core.data.text_format import format_count
from core.graph.layout import compute_force_layout
from core.inference.export.plot_utils import (
    format_label,
    make_palette,
    open_figure,
    report_missing_glyphs,
    scatter_classes,
    scatter_values,
)
from core.inspection.frames import Frame, Scene, compute_softmax
from core.inspection.label_selection import find_errors, select_label
from core.inspection.projection import Projection, compute_projection
from core.storage.frames import FrameStore
from core.storage.history import LogReader
from core.storage.run import RunDirectory
from core.storage.stored_directory import CorruptDirectoryError
from core.tasks.metrics import METRICS
from core.tasks.registry import describe_split, get_primary_metric

GRID_RESOLUTION = 600
MAX_UNIT_COUNT, MAX_LAYER_COUNT, TILES_PER_ROW = 16, 4, 8
MAX_SEED_COUNT = 20


def _read_best_frame(run: RunDirectory) -> tuple[Scene, Frame]:
    """Return the scene and the best epoch's frame of `run`, or the latest frame while the run is active."""
    frame_store, state = FrameStore(run.get_seed_directory()), run.read_state()
    best_epochs = [
        result.best_epoch for result in state.seeds if result.seed == run.settings.seed and not state.is_active
    ]
    scene = frame_store.read_scene()
    frame = next(filter(None, map(frame_store.read_frame, [*best_epochs, *reversed(frame_store.list_epochs())])), None)
    if scene is None or frame is None:
        raise CorruptDirectoryError(f"The frames of run {run.id} are damaged. Run it again to draw it.")
    return scene, frame


def _format_run_label(run: RunDirectory) -> str:
    return f"{format_label(run.record.name or run.short_label, 40)} on {format_label(run.record.data.name)}"


def _format_title(run: RunDirectory, scene: Scene, frame: Frame) -> str:
    sample_note = (
        f", a sample of {len(scene.ids):,} of {scene.sample_count:,}" if len(scene.ids) < scene.sample_count else ""
    )
    return f"{_format_run_label(run)}, epoch {frame.epoch}{sample_note}"


def _draw_decision_regions(axes: Any, projection: Projection, scene: Scene, frame: Frame) -> None:
    class_count = len(scene.classes)
    resolution = min(GRID_RESOLUTION, int((2e7 / class_count) ** 0.5))
    xs, ys = np.linspace(*projection.extent[:2], resolution), np.linspace(*projection.extent[2:], resolution)
    probabilities = compute_softmax(projection.compute_outputs(xs, ys))
    predicted_classes = probabilities.argmax(axis=-1)
    confidence = (probabilities.max(axis=-1) - 1 / class_count) / (1 - 1 / class_count)
    image = 1 - (0.06 + 0.26 * confidence[..., None]) * (1 - make_palette(class_count)[predicted_classes])
    axes.imshow(image, origin="lower", extent=projection.extent, aspect="auto")
    for class_index in np.unique(predicted_classes)[
        1:
    ]:  # the other classes' contours already form the first class's boundary
        margin = probabilities[..., class_index] - np.delete(probabilities, class_index, axis=-1).max(axis=-1)
        axes.contour(xs, ys, margin, [0], colors="0.3", linewidths=0.6)
    scatter_classes(axes, projection.points, scene.labels, find_errors(scene, frame), scene.legend)


def _draw_regression_surface(axes: Any, projection: Projection, scene: Scene, frame: Frame) -> None:
    """Draw the predictions as a background image, and the true values as points on the same colour scale."""
    assert scene.regression_target is not None
    xs, ys = np.linspace(*projection.extent[:2], GRID_RESOLUTION), np.linspace(*projection.extent[2:], GRID_RESOLUTION)
    color_norm = scatter_values(
        axes, projection.points, scene.regression_target, scene.value_range, scene.label or "value"
    )
    axes.imshow(
        projection.compute_outputs(xs, ys)[..., 0],
        origin="lower",
        extent=projection.extent,
        aspect="auto",
        norm=color_norm,
        alpha=0.8,
    )


@report_missing_glyphs
def export_boundary(run: RunDirectory, path: Path) -> None:
    """Draw the decision boundary or regression surface of `run` to `path`; of several labels, the most frequent."""
    with open_figure(path, 6, 4.4) as figure:
        scene, frame = _read_best_frame(run)
        if scene.indicators is not None:
            scene, frame = select_label(scene, frame, int((scene.indicators > 0).sum(axis=0).argmax()))
        projection, axes = compute_projection(scene, frame), figure.subplots()
        (_draw_decision_regions if scene.classes else _draw_regression_surface)(axes, projection, scene, frame)
        axes.set(
            xlim=projection.extent[:2],
            ylim=projection.extent[2:],
            title=f"{_format_title(run, scene, frame)}\n{projection.title}",
        )
        axes.set(xlabel=format_label(projection.axis_labels[0], 50), ylabel=format_label(projection.axis_labels[1], 50))


@report_missing_glyphs
def export_neurons(run: RunDirectory, path: Path) -> None:
    """Draw the activations of each hidden unit of `run` to `path`."""
    scene, frame = _read_best_frame(run)
    layers = [responses[:MAX_UNIT_COUNT] for responses in frame.responses[:MAX_LAYER_COUNT]]
    column_count = min(TILES_PER_ROW, max(map(len, layers)))
    row_counts = [math.ceil(len(layer) / column_count) for layer in layers]
    projection = compute_projection(scene, frame, scene.probed_rows)
    with open_figure(path, max(5.5, 0.95 * column_count + 0.8), sum(row_counts) + 0.3 * len(layers) + 0.6) as figure:
        domain_label = "the input plane" if projection.agreement is None else "a projection of the nodes"
        figure.suptitle(
            f"{_format_title(run, scene, frame)}\neach unit's response over {domain_label}: dark is low, yellow high"
        )
        panels = figure.subfigures(
            len(layers), squeeze=False, height_ratios=[row_count + 0.3 for row_count in row_counts]
        )
        for layer_index, (layer, panel) in enumerate(zip(layers, panels[:, 0], strict=True)):
            width = scene.shape[layer_index + 1]
            units_label = f"{len(layer)} of {width} units" if len(layer) < width else format_count(width, "unit")
            panel.suptitle(
                f"Hidden layer {layer_index + 1} of {len(frame.responses)}: {units_label}",
                fontsize=9,
                x=0.01,
                ha="left",
            )
            for unit_index, response in enumerate(layer):
                axes = panel.add_subplot(
                    row_counts[layer_index], column_count, unit_index + 1, xticks=[], yticks=[], box_aspect=0.8
                )
                _draw_activation_tile(axes, response, projection.points)
                note = (
                    "dead"
                    if frame.is_dead[layer_index][unit_index]
                    else f"weight {frame.outgoing_weights[layer_index][unit_index]:.2g}"
                )
                axes.set_xlabel(note, fontsize=7, labelpad=2)


def _draw_activation_tile(axes: Any, response: np.ndarray, points: np.ndarray) -> None:
    if response.ndim == 2:
        axes.imshow(response, origin="lower", aspect="auto", interpolation="bicubic", vmin=0, vmax=255)
    else:
        marker_size = min(12, 1000 / len(points))
        axes.scatter(*points.T, c=response, s=marker_size, linewidths=0, vmin=0, vmax=255, rasterized=True)


@report_missing_glyphs
def export_graph(run: RunDirectory, path: Path) -> None:
    """Draw the graph of `run`, coloured by prediction, to `path`."""
    with open_figure(path, 6.4, 5.2) as figure:
        from matplotlib.collections import LineCollection

        scene, frame = _read_best_frame(run)
        assert scene.edges is not None
        rows, edges = np.arange(len(scene.ids)), scene.edges
        if len(rows) < scene.sample_count and len(edges):  # drop nodes that appear isolated only because of sampling
            rows, edges = np.unique(edges, return_inverse=True)
        points, axes = compute_force_layout(len(rows), edges), figure.subplots()
        line_width = float(np.clip(8 / max(len(edges), 1) ** 0.45, 0.05, 0.7))
        axes.add_collection(
            LineCollection(list(points[edges]), colors="0.7", lw=line_width, rasterized=len(edges) > 20_000)
        )
        if scene.classes:
            scatter_classes(axes, points, frame.predicted[rows], find_errors(scene, frame)[rows], scene.legend)
        else:
            scatter_values(axes, points, frame.outputs[rows, 0], scene.value_range, scene.label or "value")
        sample_note = f" of {len(rows):,} of {scene.sample_count:,} nodes" if len(rows) < scene.sample_count else ""
        subject = "predictions" if scene.indicators is None else "most probable labels"
        axes.set(aspect="equal", title=f"{_format_run_label(run)}, epoch {frame.epoch}\n{subject}{sample_note}")
        axes.set_axis_off()


@report_missing_glyphs
def export_curves(run: RunDirectory, path: Path) -> None:
    """Draw the learning curves of `run` to `path`.

    Each seed and split has its own line: seeds stop at different epochs, so a mean would be discontinuous.
    """
    settings = run.settings
    log_readers = [LogReader(run.get_seed_directory(seed), seed) for seed in settings.all_seeds[:MAX_SEED_COUNT]]
    log_readers = [log_reader for log_reader in log_readers if log_reader.read_new_entries() and log_reader.latest]
    style = {"linewidth": 1.3} if len(log_readers) == 1 else {"linewidth": 0.9, "alpha": 0.8}
    with open_figure(path, 7, 3) as figure:
        legend_handles = {}
        metrics = "loss", get_primary_metric(settings).name
        for axes, metric in zip(figure.subplots(1, 2), metrics, strict=True):
            for split, color, line_style in zip(SPLIT_NAMES, make_palette(3), ("-", "--", ":"), strict=True):
                for log_reader in log_readers:
                    if line := [
                        (point.epoch, point.metrics[split][metric])
                        for point in log_reader.points
                        if metric in point.metrics.get(split, ())
                    ]:
                        marker = "o" if len(line) == 1 else ""
                        (legend_handles[split],) = axes.plot(
                            *zip(*line, strict=True), line_style + marker, color=color, **style
                        )
            if len(log_readers) == 1 and (best_epoch := log_readers[0].best):
                legend_handles[f"kept epoch, {best_epoch.epoch}"] = axes.axvline(
                    best_epoch.epoch, color="0.4", linewidth=0.6
                )
            axes.set(xlabel="epoch", ylabel=METRICS[metric].title)
            axes.spines[["top", "right"]].set_visible(False)
            axes.grid(axis="y", color="0.92", linewidth=0.5)
        split = describe_split(settings, len(log_readers) or 1)
        figure.suptitle(f"{_format_run_label(run)}; {split}")
        figure.legend(list(legend_handles.values()), list(legend_handles), loc="outside lower center", ncols=4)
