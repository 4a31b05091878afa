"""Complete the settings of a run from task and model defaults, and validate them against the dataset."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from core.config.suggestion import Suggestion, iter_suggestions
from core.data.metadata import DatasetSummary
from core.errors import InputError
from core.models import registry
from core.models.registry import ModelEntry
from core.settings.training import EIGENMAP_INPUTS, NEIGHBORHOOD_INPUTS, Settings
from core.settings.traits import Trait
from core.tasks.registry import LINKS, TASKS, TaskEntry, get_task, has_only_links, infer_task

SAMPLED_STEPS_PER_FULL_STEP = 1.5  # this many sampled steps make as much progress as one full-graph step
MIN_EPOCH_COUNT = 3
MAX_EMBEDDING_DIMENSIONS = 128  # by default


def get_traits(settings: Settings) -> set[Trait]:
    """Return the traits of the task and the model, and those derived from the other `settings`."""
    traits = {*get_task(settings).traits, *registry.get_model_entry(settings).traits}
    derived = {
        Trait.EIGENMAP: Trait.INPUT in traits and settings.input in EIGENMAP_INPUTS,
        Trait.LAPLACIAN: Trait.INPUT in traits and settings.input in EIGENMAP_INPUTS and settings.input != "embedding",
        Trait.CONSISTENCY: Trait.LAYERS in traits and settings.consistency > 0,
        Trait.CLASS_LOSS: Trait.GRADIENT in traits and Trait.REGRESSION not in traits,
        Trait.LABEL_INPUT: {Trait.GRAPH, Trait.GRADIENT, Trait.NODES} <= traits,
        # The consistency loss covers all nodes, so each step needs the full graph.
        Trait.NEIGHBOR_SAMPLING: Trait.ONE_HOP in traits and settings.batch_size > 0 and not settings.consistency,
        Trait.EDGES: Trait.GRAPH in traits or settings.input not in ("auto", "features", "degree", "identity"),
    }
    return traits | {trait for trait, is_present in derived.items() if is_present}


def is_sampled(settings: Settings) -> bool:
    """Return whether `settings` train with neighbour sampling."""
    return Trait.NEIGHBOR_SAMPLING in get_traits(settings) and settings.neighbours != (0,)


def compute_sampled_schedule(settings: Settings, data_summary: DatasetSummary) -> dict[str, int]:
    """Scale down `epochs` and `patience`, whose defaults assume one step per epoch, for mini-batch training."""
    fraction = min(1, SAMPLED_STEPS_PER_FULL_STEP / math.ceil(data_summary.training / settings.batch_size))
    counts = {"epochs": settings.epochs, "patience": settings.patience}
    return {name: min(count, max(MIN_EPOCH_COUNT, math.ceil(fraction * count))) for name, count in counts.items()}


def list_applicable_settings(settings: Settings) -> list[str]:
    """Return the names of the settings that apply to this run, in declaration order."""
    traits = {None, *get_traits(settings)}
    return [name for name, declaration in Settings.get_declarations().items() if declaration.required_trait in traits]


def serialize_settings(settings: Settings) -> dict[str, Any]:
    """Return the JSON values that reproduce `settings`, even if the defaults change."""
    return settings.model_dump(mode="json", include=set(list_applicable_settings(settings)), exclude_none=True)


def deserialize_settings(values: Mapping[str, Any]) -> Settings:
    """Invert `serialize_settings`. Model defaults that users cannot set are not stored, and are restored here."""
    settings = Settings(**values)
    defaults = registry.get_model_entry(settings).defaults
    applicable_names = list_applicable_settings(settings) if defaults else ()
    return settings.model_copy(update={name: value for name, value in defaults.items() if name not in applicable_names})


def select_task(given_values: Mapping[str, Any], data_summary: DatasetSummary) -> TaskEntry:
    """Return the task in `given_values`, or else the one the label implies, unless the model only predicts links."""
    parsed = Settings.from_values(given_values)
    if parsed.task != "auto":
        return TASKS[parsed.task]
    implied_task = infer_task(data_summary)
    if parsed.model == "auto":
        return LINKS if has_only_links(data_summary) else implied_task
    supported_tasks = [TASKS[task] for entry in registry.find_models_by_name(parsed.model) for task in entry.tasks]
    supports_node_task = any(task.has_trait(Trait.NODES) for task in supported_tasks)
    return implied_task if supports_node_task else supported_tasks[0]


def find_incompatibility(model: ModelEntry, task: TaskEntry, data_summary: DatasetSummary) -> str | None:
    """Return the reason why `model` cannot run `task` on the dataset, or None if it can."""
    return task.find_incompatibility(data_summary) or model.find_incompatibility(data_summary)


def select_suggestion(
    task: TaskEntry, data_summary: DatasetSummary, given_values: Mapping[str, Any] | None = None
) -> Suggestion:
    """Resolve `auto`: return the first suggestion to which all of `given_values` apply, or else the last."""
    given_values = given_values or {}
    for suggestion in (candidates := list(iter_suggestions(task, data_summary))):
        values = suggestion.settings | dict(given_values) | {"model": suggestion.model, "task": task.name}
        if ("input" not in given_values or task.has_trait(Trait.PAIRS)) and given_values.keys() <= set(
            list_applicable_settings(Settings.from_values(values))
        ):
            return suggestion
    return candidates[-1]


def _count_usable_features(task: TaskEntry, data_summary: DatasetSummary) -> int:
    """Count the features, excluding edge aggregates for link prediction, where they would leak the target."""
    return data_summary.features - (data_summary.edge_features if task.has_trait(Trait.PAIRS) else 0)


def _get_input_defaults(model: ModelEntry, task: TaskEntry, data_summary: DatasetSummary) -> dict[str, Any]:
    default_input = (
        "features"
        if _count_usable_features(task, data_summary)
        else "identity"
        if model.has_trait(Trait.GRAPH)
        else "eigenmap"
    )
    if model.has_trait(Trait.TREES) and data_summary.edges and task.has_trait(Trait.NODES):
        return {"input": "surroundings", "dimensions": min(16, max(data_summary.nodes - 1, 1))}
    # Edge aggregates carry no information about a node's position in the graph.
    if 0 < data_summary.features == data_summary.edge_features and task.has_trait(Trait.NODES):
        return {"input": "both", "dimensions": min(32, data_summary.nodes // 8 + 1, max(data_summary.nodes - 1, 1))}
    # Two dimensions allow plotting the decision boundary.
    small_graph_dimensions = 2 if task.has_trait(Trait.NODES) else min(32, data_summary.nodes // 8 + 1)
    return {
        "input": default_input,
        "dimensions": min(small_graph_dimensions if data_summary.nodes <= 500 else 32, max(data_summary.nodes - 1, 1)),
    }


def resolve_settings(
    given_values: Mapping[str, Any], data_summary: DatasetSummary, inherited: Collection[str] = ()
) -> Settings:
    """Complete `given_values` with defaults; raise InputError if they cannot run on the dataset.

    A setting that does not apply is also an error, unless it is in `inherited` (given for another model).
    """
    parsed = Settings.from_values(given_values)
    values = {name: getattr(parsed, name) for name in parsed.model_fields_set if getattr(parsed, name) != "auto"}
    task = select_task(given_values, data_summary)
    suggestion = Suggestion(values["model"]) if "model" in values else select_suggestion(task, data_summary, values)
    model = registry.find_model(suggestion.model, task.name)
    if reason := find_incompatibility(model, task, data_summary):
        raise InputError(f"Cannot train {model.name}: {reason}.", "model")

    defaults = task.get_defaults(data_summary) | (
        _get_input_defaults(model, task, data_summary) if model.has_trait(Trait.INPUT) else {}
    )
    defaults |= model.get_defaults(data_summary) | suggestion.settings
    if data_summary.leaking_weights:
        defaults["edge_weights"] = "none"
    if (defaults | values).get("input") == "embedding":
        defaults["dimensions"] = min(MAX_EMBEDDING_DIMENSIONS, data_summary.nodes // 16 + 1)
    if task.has_trait(Trait.NODES) and "folds" in values:  # each seed trains one fold
        defaults["seeds"] = max(defaults.get("seeds", 1), values["folds"])
    if values.get("split") == "each":
        defaults["seeds"] = max(data_summary.own_splits, 1)
    values |= task.resolve_split(values, data_summary)
    if not _can_stop_early(Settings.from_values(defaults | values)):
        defaults.pop("patience", None)
    model_and_task = {"model": model.name, "task": task.name}
    applicable_names = list_applicable_settings(draft := Settings.from_values(defaults | values | model_and_task))
    if is_sampled(draft):
        defaults |= compute_sampled_schedule(draft, data_summary)
    for name in values.keys() - {*applicable_names, *inherited}:
        raise InputError(f"{name} does not apply here: it is for {describe_applicability(name)}.", name)
    settings = Settings.from_values(
        {name: value for name, value in (defaults | values).items() if name in applicable_names} | model_and_task
    )
    task.validate_settings(settings, data_summary)
    _check_compatibility(settings, data_summary)
    return settings


def describe_applicability(name: str) -> str:
    """Describe the runs to which the setting `name` applies."""
    trait = Settings.get_declarations()[name].required_trait
    descriptions: dict[str | None, str] = {
        None: "all models",
        Trait.EIGENMAP: "input eigenmap, both, embedding or everything",
        Trait.LAPLACIAN: "input eigenmap, both or everything",
        Trait.CONSISTENCY: "consistency above 0",
        Trait.CLASS_LOSS: "networks, on classes or links",
        Trait.LABEL_INPUT: "graph networks, on classes or numbers",
        Trait.NEIGHBOR_SAMPLING: "gcn, sage, gat and directed, with a batch_size and no consistency",
        Trait.EDGES: "models and inputs that see the edges",
    }
    if trait in descriptions:
        return descriptions[trait]
    if tasks := [task.name for task in TASKS.values() if trait in task.traits]:
        return f"task {' or '.join(tasks)}"
    return ", ".join(dict.fromkeys(model.name for model in registry.MODELS if trait in model.traits))


def _has_validation(settings: Settings) -> bool:
    return settings.split in ("own", "each") or settings.split_fractions[1] > 0 or settings.folds > 1


def _can_stop_early(settings: Settings) -> bool:
    return settings.weights == "best" and _has_validation(settings)


def _check_compatibility(settings: Settings, data_summary: DatasetSummary) -> None:
    if settings.input in ("features", "both") and not _count_usable_features(get_task(settings), data_summary):
        raise InputError("input needs features, and this data has none. Use eigenmap, degree or identity.", "input")
    if settings.input not in ("auto", "features") and data_summary.edges is None:
        raise InputError(f"input {settings.input} needs a graph, and this data has none. Use features.", "input")
    if settings.input in EIGENMAP_INPUTS and settings.dimensions >= data_summary.nodes:
        raise InputError(f"dimensions must be below the number of nodes, {data_summary.nodes}.", "dimensions")
    if settings.input in NEIGHBORHOOD_INPUTS and not get_task(settings).has_trait(Trait.NODES):
        raise InputError(f"input {settings.input} is for node classification and regression.", "input")
    # Sampled batches are balanced in size, so with batch_size >= 3 none has a single row.
    if settings.norm == "batch" and settings.batch_size and not (is_sampled(settings) and settings.batch_size >= 3):
        raise InputError("norm batch needs all the rows in each step: batch_size 0. Or use norm layer.", "norm")
    if settings.patience and settings.weights == "last":
        raise InputError("patience restores the best epoch, so it needs weights best. Or set patience 0.", "patience")
    if settings.patience and not _has_validation(settings):
        raise InputError("patience needs validation rows. Use a split such as 60/20/20, or patience 0.", "patience")
