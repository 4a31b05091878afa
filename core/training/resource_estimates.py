"""Estimates of a trial's memory and time, computed before any allocation. Imports no torch."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise

from core import memory
from core.config.resolution import get_traits, is_sampled
from core.data.dataset import Dataset
from core.data.metadata import TRAIN
from core.errors import InputError
from core.settings.training import EIGENMAP_INPUTS, NEIGHBORHOOD_INPUTS, Settings
from core.settings.traits import Trait

WEIGHT_COPY_COUNT = 9  # current and best weights, flat and per-parameter gradients, optimiser state, a checkpoint
ACTIVATION_COPY_COUNT = 3  # a layer's output, its product with the graph, and the gradient
LANCZOS_COPY_COUNT = 6  # of the eigenvectors, in double precision
SMOOTHED_WIDTH = 448  # values per node that a link model stores
EDGE_SAMPLING_SECONDS = 8e-8  # to sample an edge, reindex its endpoint and fetch that row
SEARCH_BYTES_PER_EDGE = 800  # cached by link candidate generation
MAX_CACHED_NODE_COUNT = 100_000  # beyond this, neighbour aggregation is memory-bound
LARGE_DATASET_SIZE = 600_000  # below this, a second thread gains little, and is much slower if its core is busy
RERANKER_SIZE_FACTOR = 50  # the reranker's pair features are this many times the size of its graph
MAX_THREAD_COUNT = 16


@dataclass(frozen=True)
class ResourceEstimate:
    """What one seed of a run needs. Device selection, batch selection and scheduling use this, not the dataset."""

    host_bytes_by_setting: dict[str, float] = field(default_factory=dict)  # by the setting that determines each part
    device_bytes: float = 0.0  # of GPU memory
    seconds: float = 0.0  # on one core, without early stopping, to within a factor of about two
    step_seconds: float = 0.0  # of a network's arithmetic on one core, which is the part that a GPU accelerates
    thread_count: int = 1  # on this machine
    is_large_dataset: bool = False

    @property
    def host_bytes(self) -> float:
        return sum(self.host_bytes_by_setting.values())

    def check_memory(self, settings: Settings) -> None:
        """Raise InputError, naming which of `settings` to reduce, if `host_bytes` exceeds the process's limit."""
        if self.host_bytes <= (limit := memory.get_memory_limit()):
            return
        name = max(self.host_bytes_by_setting, key=self.host_bytes_by_setting.__getitem__)
        remedy = "Use a subset of the data" if name == "dataset" else f"Make {name} smaller"
        if name in ("hidden", "heads") and Trait.ONE_HOP in get_traits(settings) and not is_sampled(settings):
            remedy += ", set a batch_size"
        raise InputError(
            f"This run would need about {self.host_bytes / 1e9:,.1f} GB of memory, and this process may use "
            f"{limit / 1e9:,.1f} GB. {remedy}, or use a larger machine.",
            name,
        )


EstimateFunction = Callable[[Settings], ResourceEstimate]  # `estimate_resources`, bound to a dataset


def _estimate_dataset_size(data: Dataset) -> int:
    """Estimate the number of values that one pass over `data` reads."""
    arrays = data.adjacency, data.features, data.table
    return len(data) + sum(array.size for array in arrays if array is not None)


def select_thread_count(data: Dataset, settings: Settings) -> int:
    """Return the thread count for training or inference.

    It depends only on `data`, `settings` and the machine, because it affects summation order and so rounding.
    """
    size = _estimate_dataset_size(data) * (RERANKER_SIZE_FACTOR if Trait.RERANKS in get_traits(settings) else 1)
    return settings.threads or (1 if size < LARGE_DATASET_SIZE else min(memory.count_usable_cpus(), MAX_THREAD_COUNT))


def _estimate_input_size(data: Dataset, settings: Settings) -> tuple[int, int]:
    """Estimate the input's column count and stored value count."""
    summary = data.summary
    column_count = {"identity": summary.nodes, "eigenmap": 0, "degree": 5, "auto": 1}.get(
        settings.input, summary.features
    )
    if settings.input in NEIGHBORHOOD_INPUTS:
        aggregated_count = 48 if summary.sparse_features or column_count > 96 else column_count
        columns_per_direction = (5 if aggregated_count <= 24 else 2) * aggregated_count + 4 * (
            min(summary.classes, 12) + 2
        )
        column_count = (
            (150 if summary.sparse_features else column_count)
            + 12
            + (3 if summary.directed else 1) * columns_per_direction
        )
    column_count += settings.dimensions if settings.input in EIGENMAP_INPUTS else 0
    if Trait.PARAMETERS in get_traits(settings):  # a custom model's input is densified
        return column_count, summary.nodes * column_count
    if settings.input == "identity":
        return column_count, summary.nodes
    if summary.sparse_features and settings.input in ("features", "both"):
        return column_count, max(0 if data.features is None else data.features.size, 10 * summary.nodes)
    return column_count, summary.nodes * column_count


@dataclass(frozen=True)
class ModelDimensions:
    """The dimensions that determine a trial's cost."""

    node_count: int
    training_row_count: float
    entry_count: int  # non-zeros of the adjacency matrix, or 0 if the model does not use it
    widths: list[int]  # of the input, the hidden layers and the output
    input_value_count: int
    matrix_count: int  # weight matrices per layer
    hop_count: int
    pass_count: int

    @classmethod
    def from_dataset(cls, data: Dataset, settings: Settings) -> "ModelDimensions":
        """Estimate the dimensions of the model in `settings` on `data`."""
        summary, traits = data.summary, get_traits(settings)
        input_width, value_count = _estimate_input_size(data, settings)
        head_count = settings.heads if Trait.HEADS in traits else 1
        hidden_widths = [width * head_count for width in settings.hidden] if Trait.LAYERS in traits else []
        training_row_count = summary.labelled * (settings.split_fractions[0] if settings.split[-1].isdigit() else 0.6)
        if settings.split in ("own", "each") and data.splits is not None:
            training_row_count = min(int((data.splits[0] == TRAIN).sum()), summary.labelled)
        return cls(
            node_count=summary.nodes,
            training_row_count=max(training_row_count, 1),
            entry_count=2 * (summary.edges or 0) if Trait.GRAPH in traits else 0,
            widths=[input_width, *hidden_widths, max(summary.classes, 1)],
            input_value_count=value_count,
            matrix_count=(settings.order + 1 if Trait.ORDER in traits else 1) + settings.skip,
            hop_count=settings.hops if Trait.HOPS in traits else 1,
            pass_count=settings.samples if Trait.CONSISTENCY in traits else 1,
        )

    @property
    def parameter_count(self) -> int:
        return self.matrix_count * sum(
            input_width * output_width for input_width, output_width in pairwise(self.widths)
        )


@dataclass(frozen=True)
class BatchDimensions:
    """The dimensions of a sampled step, assuming that few nodes are reached twice."""

    node_counts: list[float]  # one per element of `ModelDimensions.widths`
    entry_counts: list[float]  # one per layer

    @classmethod
    def from_model(cls, shape: ModelDimensions, settings: Settings) -> "BatchDimensions":
        """Estimate the dimensions of one batch of the model with `shape`."""
        layer_count = len(shape.widths) - 1
        is_last_linear = layer_count > 1 and (settings.skip or Trait.DIRECTION in get_traits(settings))
        direction_count = 2 if Trait.DIRECTION in get_traits(settings) and settings.direction == "both" else 1
        frontier_size = min(settings.batch_size, shape.training_row_count)
        node_counts, entry_counts = [frontier_size], [0.0]
        fanouts = (0, *settings.get_fanouts(layer_count - 1)) if is_last_linear else settings.get_fanouts(layer_count)
        for fanout in fanouts:
            sampled_count = frontier_size * min(direction_count * fanout, shape.entry_count / shape.node_count)
            frontier_size = min(sampled_count, shape.node_count - node_counts[0]) if fanout else frontier_size
            node_counts.insert(0, node_counts[0] + (frontier_size if fanout else 0))
            entry_counts.insert(0, entry_counts[0] + sampled_count)
        return cls(node_counts, entry_counts[:-1])

    def count_activations(self, shape: ModelDimensions) -> float:
        """Count the output values of all layers."""
        return sum(node_count * width for node_count, width in zip(self.node_counts[1:], shape.widths[1:], strict=True))


def _estimate_sampled_step_bytes(shape: ModelDimensions, batch: BatchDimensions, settings: Settings) -> float:
    attention_size = 10 * sum(batch.entry_counts) * settings.heads if Trait.HEADS in get_traits(settings) else 0
    activation_size = ACTIVATION_COPY_COUNT * (
        shape.matrix_count * batch.count_activations(shape)
        + batch.node_counts[0] * shape.input_value_count / shape.node_count
    )
    return 4 * (activation_size + attention_size)


def _estimate_bytes(data: Dataset, shape: ModelDimensions, settings: Settings) -> tuple[dict[str, float], float]:
    """Estimate a trial's host memory, keyed by the setting that determines each component, and its GPU memory."""
    traits, weight_bytes = get_traits(settings), 4.0 * WEIGHT_COPY_COUNT * shape.parameter_count
    if is_sampled(settings):
        step_bytes = _estimate_sampled_step_bytes(shape, BatchDimensions.from_model(shape, settings), settings)
        # Layer-wise inference holds two layers' outputs for all nodes in half precision, or four if directed.
        node_bytes = (4 if Trait.DIRECTION in traits else 2) * max(map(sum, pairwise([0, *shape.widths[1:]])))
        host_bytes = {"hidden": weight_bytes + shape.node_count * node_bytes, "batch_size": step_bytes}
        device_bytes = weight_bytes + step_bytes
    else:
        unit_count = shape.matrix_count * sum(shape.widths[1:]) * shape.pass_count
        host_bytes = {"hidden": weight_bytes + 4 * ACTIVATION_COPY_COUNT * shape.node_count * unit_count}
        if Trait.HEADS in traits:
            host_bytes["heads"] = 40 * (shape.entry_count + shape.node_count) * settings.heads * len(settings.hidden)
        # The GPU also holds the input, its first product and two operators.
        device_bytes = sum(host_bytes.values()) + 8 * shape.input_value_count + 16 * shape.entry_count
    if Trait.EIGENMAP in traits:
        host_bytes["dimensions"] = 8 * LANCZOS_COPY_COUNT * shape.node_count * settings.dimensions
    if Trait.HOPS in traits and Trait.PAIRS in traits:  # one column per hop for each held-out pair
        host_bytes["hops"] = 4 * (3 * SMOOTHED_WIDTH * shape.node_count + shape.hop_count * shape.entry_count)
    search_bytes = SEARCH_BYTES_PER_EDGE * (data.summary.edges or 0) if Trait.PAIRS in traits else 0
    host_bytes["dataset"] = 12 * (_estimate_dataset_size(data) + shape.input_value_count) + search_bytes
    return host_bytes, device_bytes


def _estimate_epoch_seconds(shape: ModelDimensions) -> float:
    first_width, layer_shapes = shape.widths[1], list(pairwise(shape.widths[1:]))
    elementwise_size = shape.node_count * sum(shape.widths[1:])
    dense_size = (
        shape.matrix_count
        * shape.node_count
        * sum(input_width * output_width for input_width, output_width in layer_shapes)
    )
    gather_size = shape.entry_count * (sum(shape.widths[1:]) + (shape.hop_count - 1) * min(first_width, 32))
    gather_size *= 2 if shape.node_count > MAX_CACHED_NODE_COUNT else 1
    return shape.pass_count * (
        6e-9 * elementwise_size
        + 1.3e-10 * dense_size
        + 3e-10 * (gather_size + shape.matrix_count * shape.input_value_count * first_width)
    )


def _estimate_boosting_round_seconds(shape: ModelDimensions, settings: Settings) -> float:
    column_count = settings.column_share * min(shape.widths[0], shape.input_value_count / shape.node_count)
    tree_count = shape.widths[-1] if shape.widths[-1] > 2 else 1
    column_seconds = 4e-9 * shape.training_row_count + 4e-7 * settings.leaves
    return tree_count * (column_count * column_seconds + 1e-7 * shape.node_count)


def _estimate_sampled_step_seconds(shape: ModelDimensions, batch: BatchDimensions) -> float:
    widths = [shape.input_value_count / shape.node_count, *shape.widths[1:]]
    dense_size = sum(
        row_count * input_width * output_width
        for row_count, (input_width, output_width) in zip(batch.node_counts[1:], pairwise(widths), strict=True)
    )
    gather_size = sum(entry_count * width for entry_count, width in zip(batch.entry_counts, widths, strict=False))
    return (
        6e-9 * (batch.count_activations(shape) + shape.parameter_count)
        + 1.3e-10 * shape.matrix_count * dense_size
        + 1e-9 * gather_size
    )


def _estimate_seconds(data: Dataset, shape: ModelDimensions, settings: Settings) -> tuple[float, float]:
    """Estimate the single-core time of a trial, and of the arithmetic in one of its steps."""
    traits, entry_count = get_traits(settings), 2 * (data.summary.edges or 0)
    step_seconds = _estimate_epoch_seconds(shape)
    epoch_seconds = _estimate_boosting_round_seconds(shape, settings) if Trait.TREES in traits else step_seconds
    step_count = shape.training_row_count / settings.batch_size if settings.batch_size else 1
    setup_seconds = (
        2e-8 * shape.input_value_count
        + (2e-7 * entry_count * settings.dimensions if Trait.EIGENMAP in traits else 0)
        + (2e-6 * entry_count if settings.input in NEIGHBORHOOD_INPUTS else 0)
    )
    if Trait.PAIRS in traits:  # candidate lists, whose number is capped at a few thousand nodes
        candidate_seconds = 1e-3 * min(shape.node_count, 2500)
        setup_seconds += (3 if Trait.RERANKS in traits else 1) * candidate_seconds + 6e-6 * entry_count
        epoch_seconds += (0.012 if Trait.RERANKS in traits else 0.004) * candidate_seconds
    if is_sampled(settings):
        batch = BatchDimensions.from_model(shape, settings)
        step_seconds = _estimate_sampled_step_seconds(shape, batch)
        inference_seconds = epoch_seconds / 2 + EDGE_SAMPLING_SECONDS * (len(shape.widths) - 1) * entry_count
        evaluated_node_count = min(data.summary.labelled, 30_000) * batch.node_counts[1] / batch.node_counts[-1]
        epoch_seconds = math.ceil(step_count) * (2e-3 + step_seconds + EDGE_SAMPLING_SECONDS * batch.entry_counts[0])
        epoch_seconds += min(1, evaluated_node_count / shape.node_count) * inference_seconds
        return setup_seconds + inference_seconds + settings.epochs * epoch_seconds, step_seconds
    if settings.batch_size and Trait.GRAPH not in traits:
        step_seconds *= min(1, settings.batch_size / shape.node_count)
    return setup_seconds + settings.epochs * (2e-4 + 4e-5 * step_count + epoch_seconds), step_seconds


def estimate_resources(data: Dataset, settings: Settings) -> ResourceEstimate:
    """Estimate the memory, time and threads of one trial with the resolved `settings` on `data`."""
    shape = ModelDimensions.from_dataset(data, settings)
    return ResourceEstimate(
        *_estimate_bytes(data, shape, settings),
        *_estimate_seconds(data, shape, settings),
        select_thread_count(data, settings),
        _estimate_dataset_size(data) >= LARGE_DATASET_SIZE,
    )
