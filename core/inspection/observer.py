"""Captures the Scene and the Frames of a trial. Capturing has no effect on any training result."""

from typing import Any

import numpy as np
import torch
from scipy.sparse import csgraph
from torch import Tensor

from core.config.resolution import is_sampled
from core.graph.sparse import SparseMatrix
from core.inspection.activations import capture_activations, capture_row_activations, compute_outgoing_weights
from core.inspection.frames import GRID_SHAPE, TILE_STRIDE, Frame, Scene
from core.tasks.metrics import Metrics
from core.training.loop import Trial

MAX_ROW_COUNT = 25_000
MAX_OUTPUT_VALUE_COUNT = 200_000  # rows times outputs in a frame
MAX_EDGE_COUNT = 500_000
CONNECTED_ROW_COUNT = 1500  # size of the connected subgraph within a sample, for the Graph view
PROBED_ROW_COUNT = 800
MAX_UNIT_COUNT = 64


class TrialObserver:
    """Captures plot data from a trial, for a fixed sample of its rows."""

    def __init__(self, trial: Trial) -> None:
        self.trial, self.problem = trial, trial.problem
        self.rng = np.random.default_rng(0)
        self.rows = self._sample_rows()
        self.probed_indices = np.sort(self.rng.permutation(len(self.rows))[:PROBED_ROW_COUNT])
        self.principal_direction: np.ndarray | None = None
        self.grid: Tensor | None = None
        x = self.problem.x
        if (
            trial.estimator.is_rowwise
            and self.problem.level.rows_are_nodes
            and isinstance(x, Tensor)
            and x.shape[1] == 2
        ):
            low, high = (corner.cpu().numpy() for corner in x.aminmax(dim=0))
            margin = np.where(high > low, 0.08 * (high - low), 1)
            self.grid_corners = np.stack([low - margin, high + margin])
            (left, bottom), (right, top) = self.grid_corners
            mesh = np.meshgrid(np.linspace(left, right, GRID_SHAPE[1]), np.linspace(bottom, top, GRID_SHAPE[0]))
            self.grid = x.new_tensor(np.stack(mesh, axis=-1).reshape(-1, 2))

    def _sample_rows(self) -> np.ndarray:
        candidate_rows, adjacency = self.problem.plottable_rows, self.trial.data.adjacency
        max_row_count = min(
            MAX_ROW_COUNT, max(2 * CONNECTED_ROW_COUNT, MAX_OUTPUT_VALUE_COUNT // self.problem.objective.output_count)
        )
        if is_sampled(
            self.trial.settings
        ):  # with neighbour sampling, each plotted row costs a pass over its neighbourhood
            max_row_count = 2 * CONNECTED_ROW_COUNT
        if len(candidate_rows) <= max_row_count:
            return candidate_rows
        connected_rows = np.empty(0, np.int64)
        if adjacency is not None and adjacency.nnz and self.problem.level.rows_are_nodes:
            start_node = adjacency.indices[self.rng.integers(adjacency.nnz)]
            connected_rows = csgraph.breadth_first_order(adjacency, start_node, return_predecessors=False)[
                :CONNECTED_ROW_COUNT
            ]
        return np.union1d(
            connected_rows, self.rng.choice(candidate_rows, max_row_count - len(connected_rows), replace=False)
        )

    def capture_scene(self) -> Scene:
        """Return the plot data that is constant across epochs."""
        data, problem, rows = self.trial.data, self.problem, self.rows
        optional_fields: dict[str, Any] = {}

        if data.adjacency is not None and problem.level.rows_are_nodes:
            sources, targets = (data.adjacency if len(rows) == len(data) else data.adjacency[rows][:, rows]).nonzero()
            edges = np.column_stack([sources, targets])[sources < targets]
            edges = edges if len(edges) <= MAX_EDGE_COUNT else self.rng.permutation(edges)[:MAX_EDGE_COUNT]
            optional_fields |= {"edges": edges.astype(np.int32), "degrees": np.diff(data.adjacency.indptr)[rows]}
        if self.grid is not None:
            coordinates = np.concatenate([self.grid_corners, problem.x.cpu().numpy()[rows]])
            encoder = problem.inputs.encoder
            if encoder and (restored := encoder.invert_transform(coordinates)) is not None:
                coordinates = restored
            optional_fields |= {
                "extent": coordinates[:2].T.ravel().tolist(),
                "points": coordinates[2:],
                "axes": problem.inputs.axis_names,
            }
        if problem.level.has_fixed_samples:
            optional_fields["class_descriptions"] = list(data.target.class_descriptions)
        with self.trial.use_compute_context():
            outputs, hidden = capture_row_activations(self.trial.estimator, rows[:1])
        return Scene(
            task=self.trial.settings.task,
            sample_count=len(problem.plottable_rows),
            label=data.target.name,
            ids=problem.format_samples(data.unique_ids if problem.level.rows_are_nodes else data.ids, rows),
            names=None if data.names is None else problem.format_samples(data.names, rows),
            split_assignment=problem.split_assignment[rows],
            probed_rows=self.probed_indices,
            shape=[problem.x.shape[1], *(h.shape[1] for h, _ in hidden), outputs.shape[1]],
            notes=problem.inputs.notes,
            **optional_fields,
            **problem.objective.build_scene_fields(problem.y_true[rows]),
        )

    def capture_frame(self, epoch: int, metrics: Metrics) -> Frame:
        """Return the model's current outputs and activations, tagged with `epoch` and `metrics`."""
        with self.trial.use_compute_context():
            outputs, hidden = capture_row_activations(self.trial.estimator, self.rows)
            objective = self.trial.calibrate_objective(outputs, self.trial.evaluation_assignment)
            grid = secondary_coordinates = None
            if self.grid is None:
                responses = [h[self.probed_indices, :MAX_UNIT_COUNT].T for h, _ in hidden]
            else:
                grid_outputs, grid_hidden = capture_activations(self.trial.estimator, self.grid)
                grid = objective.to_frame_outputs(grid_outputs).reshape(*GRID_SHAPE, -1)
                responses = [
                    h.unflatten(0, GRID_SHAPE)[::TILE_STRIDE, ::TILE_STRIDE, :MAX_UNIT_COUNT].permute(2, 0, 1)
                    for h, _ in grid_hidden
                ]
            display_outputs = objective.to_frame_outputs(outputs[self.rows])
            if grid is None and display_outputs.shape[1] == 1:
                secondary_coordinates = self._project_residual_component(
                    hidden[-1][0] if hidden else None, display_outputs[:, 0].astype(np.float64)
                )
            return Frame(
                epoch,
                metrics,
                display_outputs,
                responses=[_scale_to_uint8(response) for response in responses],
                outgoing_weights=[compute_outgoing_weights(layer, h.shape[1]).cpu().numpy() for h, layer in hidden],
                is_dead=[(h.amax(0) - h.amin(0) < 1e-4).cpu().numpy() for h, _ in hidden],
                grid=grid,
                secondary_coordinates=secondary_coordinates,
                **objective.build_frame_fields(outputs, self.problem.y_true, self.trial.evaluation_assignment),
            )

    def _project_residual_component(self, hidden: Tensor | None, output: np.ndarray) -> np.ndarray:
        """Project the rows on the first principal component of `hidden` (or the input) after removing `output`.

        Power iteration starts from the previous frame's direction, which keeps the sign stable between frames.
        """
        x = self.problem.x
        h: Any
        if hidden is not None:
            h = hidden.cpu().numpy()
        elif isinstance(x, SparseMatrix):
            h = x.scipy[self.rows]
        elif isinstance(x, Tensor):
            h = x[self.rows].cpu().numpy()
        else:  # the autoencoder's pairs
            model: Any = self.trial.estimator.trained_model
            pairs = x[torch.from_numpy(self.rows).to(self.trial.device)]
            with torch.no_grad():
                h = model.embed_pairs(pairs, self.problem.graph).cpu().numpy()
        centered_output = output - output.mean()
        output_direction = centered_output / (np.linalg.norm(centered_output) + 1e-30)
        iteration_count = 2
        if self.principal_direction is None:
            self.principal_direction, iteration_count = self.rng.standard_normal(h.shape[1]), 8
        for _ in range(iteration_count):
            coordinates = h @ self.principal_direction
            coordinates -= coordinates.mean() + output_direction * (output_direction @ coordinates)
            if (norm := np.linalg.norm(next_direction := h.T @ coordinates)) > 1e-12:
                self.principal_direction = next_direction / norm
        return (coordinates / (coordinates.std() + 1e-12)).astype(np.float16)


def _scale_to_uint8(responses: Tensor) -> np.ndarray:
    low, high = responses.flatten(1).aminmax(dim=1, keepdim=True)
    fractions = (responses.flatten(1) - low) / (high - low).clamp_min(1e-4)
    return (fractions * 255).round().to(torch.uint8).view(responses.shape).cpu().numpy()
