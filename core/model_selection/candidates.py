"""The initial candidates of `compare`, chosen from the dataset summary, with fast and diverse models first."""

from collections.abc import Collection
from functools import cache, partial
from typing import Any

from core.config import resolution
from core.config.request import Request
from core.data.dataset import Dataset
from core.data.metadata import DatasetSummary
from core.errors import InputError
from core.model_selection.evaluation_protocol import choose_evaluation_protocol
from core.model_selection.link_candidates import build_link_recipes
from core.model_selection.multilabel_candidates import adapt_recipes_to_multilabel
from core.model_selection.sweeps import reject_unused_settings
from core.models import registry
from core.settings.training import Settings
from core.settings.traits import Trait
from core.tasks.registry import TaskEntry
from core.training.resource_estimates import EstimateFunction, estimate_resources
from core.training.sampling.batch_selection import make_sampled_settings

CandidateRecipes = dict[str, dict[str, Any]]

DEFAULT_BUDGET_SECONDS = 90.0
EDGES_PER_DEFAULT_BUDGET = 10_000_000
MAX_EIGENMAP_NODE_COUNT = 60_000
LARGE_GRAPH_NODE_COUNT = 500_000
TRIAL_BUDGET_FRACTION = 0.3  # limit on the estimated duration of one trial
MIN_EPOCH_COUNT = 40
EARLY_STOPPING_SETTINGS = {"epochs": 400, "patience": 60}
MLP_RECIPE = {"model": "mlp", "hidden": (64,), "dropout": 0.3, **EARLY_STOPPING_SETTINGS}


def compute_default_budget(data_summary: DatasetSummary) -> float:
    """Return the default time budget in seconds.

    It grows with the edge count of very large graphs, where one inference pass takes much of the default.
    """
    return round(DEFAULT_BUDGET_SECONDS * max(1, (data_summary.edges or 0) / EDGES_PER_DEFAULT_BUDGET))


def _build_table_recipes(linear_model: str) -> CandidateRecipes:
    return {
        linear_model: {"model": linear_model},
        "mlp": MLP_RECIPE,
        "trees": {"model": "trees", "column_share": 0.6, "leaves": 16},
        "trees (random cuts)": {"model": "trees", "cuts": "random", "lr": 0.1, "column_share": 0.8},
        "mlp (deeper)": {"model": "mlp", "hidden": (64, 64), "weight_decay": 1e-4, "epochs": 600, "patience": 100},
    }


def _build_graph_recipes(data_summary: DatasetSummary, linear_model: str) -> CandidateRecipes:
    # Weight decay compensates for scarce labels, so it decreases with the number of training labels.
    regularization = {"weight_decay": min(5e-4, 0.2 / data_summary.training), **EARLY_STOPPING_SETTINGS}
    input_settings = {} if data_summary.features else {"input": "degree"}
    tabular_input = "everything" if data_summary.nodes <= MAX_EIGENMAP_NODE_COUNT else "surroundings"
    eigenmap_settings = {"dimensions": min(16, data_summary.nodes - 1)}
    deep_settings = {"hidden": (32,) * 6, "skip": True, "norm": "batch", "dropout": 0.2, "weight_decay": 0, "lr": 0.02}
    directed_recipe = {
        "model": "directed",
        "hidden": (128,) * 4,
        "lr": 0.005,
        "averaging": 0.95,
        **input_settings,
        **EARLY_STOPPING_SETTINGS,
    }
    directed_recipe |= {"input_dropout": 0.3} if data_summary.sparse_features else {}
    grand_recipe = {
        "model": "grand",
        "scaling": "rows",
        "weight_decay": regularization["weight_decay"],
        "epochs": 1000,
        "patience": 300,
    }
    long_range_settings = {
        "hops": 6,
        "input_dropout": 0.5,
        "consistency": 2.5,
        "lr": 0.05,
        "averaging": 0.95,
        "patience": 200,
    }
    label_input_recipe = {"model": "sage", "hidden": (64, 64), "dropout": 0.3, "shown_labels": 0.6}
    no_graph_label = "no neighbours" if data_summary.edge_features else "no graph"
    has_few_labels = data_summary.sparse_features and data_summary.training < 0.25 * data_summary.nodes

    recipes: list[tuple[str, dict[str, Any], object]] = [
        ("label-propagation", {"model": "label-propagation"}, True),
        (f"{linear_model} ({no_graph_label})", {"model": linear_model}, data_summary.features),
        (f"{linear_model} (degree)", {"model": linear_model, "input": "degree"}, not data_summary.features),
        ("sage", {"model": "sage", **input_settings, **regularization}, True),
        ("mlp (surroundings)", MLP_RECIPE | {"input": "surroundings", "dropout": 0.5, "lr": 0.005}, True),
        ("trees", {"model": "trees", "input": tabular_input, **eigenmap_settings}, True),
        (
            "gcn",
            {
                "model": "gcn",
                "hidden": (64,),
                "input_dropout": 0.5 if data_summary.sparse_features else 0,
                **regularization,
            },
            True,
        ),
        ("directed (out)", directed_recipe | {"direction": "out"}, data_summary.directed),
        ("directed (in)", directed_recipe | {"direction": "in"}, data_summary.directed),
        ("grand", grand_recipe | long_range_settings, has_few_labels),
        (
            "gcn (deep, labels)",
            {"model": "gcn", "shown_labels": 0.5, **input_settings, **EARLY_STOPPING_SETTINGS, **deep_settings},
            True,
        ),
        ("sage (labels)", label_input_recipe | input_settings | regularization, True),
        (
            "appnp",
            {"model": "appnp", "input_dropout": 0.5, **regularization},
            data_summary.sparse_features or not data_summary.features,
        ),
        ("trees (random cuts)", {"model": "trees", "cuts": "random", "lr": 0.1}, True),
        (
            f"{linear_model} (surroundings)",
            {"model": linear_model, "input": tabular_input, "penalty": 30, **eigenmap_settings},
            True,
        ),
        (f"mlp ({no_graph_label})", MLP_RECIPE, data_summary.features),
        (
            "grand (near)",
            grand_recipe | {"hops": 4, "input_dropout": 0.3, "dropout": 0.4, "consistency": 3},
            has_few_labels,
        ),
    ]
    return {name: recipe for name, recipe, is_applicable in recipes if is_applicable}


def _build_recipes(task: TaskEntry, data_summary: DatasetSummary) -> CandidateRecipes:
    if task.has_trait(Trait.PAIRS):
        return build_link_recipes(data_summary)
    baseline_model, linear_model = ("mean", "ridge") if task.has_trait(Trait.REGRESSION) else ("majority", "logistic")
    recipes = (
        _build_graph_recipes(data_summary, linear_model) if data_summary.edges else _build_table_recipes(linear_model)
    )
    if task.has_trait(Trait.MULTILABEL):
        recipes = adapt_recipes_to_multilabel(recipes, data_summary)
    return {baseline_model: {"model": baseline_model}} | recipes


def _limit_full_batch_epochs(max_seconds: float, settings: Settings, estimate: EstimateFunction) -> Settings:
    """Reduce `epochs` and raise `lr` if training would exceed `max_seconds`.

    Uses an estimate instead of a measurement, so that the result is reproducible.
    """
    applicable_names = resolution.list_applicable_settings(settings)
    epoch_fraction = max_seconds / estimate(settings).seconds
    if epoch_fraction >= 1 or settings.epochs <= MIN_EPOCH_COUNT or "lr" not in applicable_names:
        return settings
    epochs = max(MIN_EPOCH_COUNT, int(settings.epochs * epoch_fraction))
    lr_multiplier = min(3, (min(settings.epochs, 200) / epochs) ** 0.75) if epochs < 200 else 1
    return settings.model_copy(update={"epochs": epochs, "lr": float(f"{settings.lr * lr_multiplier:.2g}")})


def _limit_sampled_epochs(max_seconds: float, settings: Settings, estimate: EstimateFunction) -> Settings:
    """Reduce `epochs` until training fits `max_seconds`, down to one: a sampled epoch has many steps."""
    while settings.epochs > 1 and estimate(settings).seconds > max_seconds:
        settings = settings.model_copy(update={"epochs": settings.epochs * 3 // 4})
    return settings


def _adapt_to_time_limit(
    max_seconds: float,
    settings: Settings,
    estimate: EstimateFunction,
    data_summary: DatasetSummary,
    explicit_names: Collection[str],
) -> Settings:
    """Fit `settings` into `max_seconds`, using neighbour sampling if even a few full-batch epochs are too slow."""
    if resolution.is_sampled(settings):  # the user set batch_size
        return _limit_sampled_epochs(max_seconds, settings, estimate)
    full_batch_settings = _limit_full_batch_epochs(max_seconds, settings, estimate)
    sampled_settings = make_sampled_settings(settings, estimate, data_summary, explicit_names)
    full_batch_seconds = estimate(full_batch_settings).seconds
    if (
        sampled_settings is None
        or full_batch_seconds <= max_seconds
        or full_batch_seconds <= min(2 * max_seconds, estimate(sampled_settings).seconds)
    ):
        return full_batch_settings
    return _limit_sampled_epochs(max_seconds, sampled_settings, estimate)


def build_candidates(
    request: Request, data_summary: DatasetSummary, data: Dataset, budget_seconds: float
) -> dict[str, Settings]:
    """Return the settings of each candidate by name, in execution order, sized for `budget_seconds`.

    A setting in `request` overrides every candidate to which it applies.
    """
    user_settings = Settings.from_values(request.settings)
    if user_settings.model != "auto" and "model" not in request.inherited and not request.preset:
        raise InputError(
            "compare chooses the models itself. To try your own list, use sweep --vary model=a,b.", "model"
        )
    overrides = {name: value for name, value in request.settings.items() if name != "model"}
    task = resolution.select_task(overrides, data_summary)
    if reason := resolution.find_incompatibility(
        registry.find_model(resolution.select_suggestion(task, data_summary).model, task.name), task, data_summary
    ):
        raise InputError(f"Cannot compare: {reason}.")
    shared_settings, runs = choose_evaluation_protocol(task, data, user_settings), {}
    estimate = cache(partial(estimate_resources, data))
    for name, recipe in _build_recipes(task, data_summary).items():
        values = recipe | shared_settings | overrides
        runs[name] = resolution.resolve_settings(values, data_summary, inherited=values)
        if not {"epochs", "lr"} & overrides.keys():
            runs[name] = _adapt_to_time_limit(
                TRIAL_BUDGET_FRACTION * budget_seconds, runs[name], estimate, data_summary, overrides
            )
    reject_unused_settings(request, runs.values())

    def get_sort_key(name: str) -> tuple[bool, bool]:
        """Sort candidates that are unlikely to finish last, so that they delay no others.

        On a large graph, baselines and sampled models come first, as the most likely to finish.
        """
        is_fast = resolution.is_sampled(runs[name]) or Trait.BASELINE in resolution.get_traits(runs[name])
        return estimate(runs[name]).seconds > 2 * TRIAL_BUDGET_FRACTION * budget_seconds, is_large and not is_fast

    is_large = data_summary.nodes > LARGE_GRAPH_NODE_COUNT
    return {name: runs[name] for name in sorted(runs, key=get_sort_key)}
