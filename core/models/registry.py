"""The registry of models, with their traits and defaults. Does not import torch, so the app can list them."""

import pkgutil
from dataclasses import dataclass, field, replace
from typing import Any

from core import custom_code
from core.data.metadata import DatasetSummary
from core.errors import InputError, make_unknown_name_error
from core.settings.training import Settings
from core.settings.traits import Trait

GRADIENT_TRAITS = frozenset({Trait.INPUT, Trait.EPOCHS, Trait.PATIENCE, Trait.LEARNING_RATE, Trait.GRADIENT})
LINEAR_TRAITS = GRADIENT_TRAITS | {Trait.TRACEABLE}
MLP_TRAITS = LINEAR_TRAITS | {Trait.LAYERS}
GNN_TRAITS = MLP_TRAITS | {Trait.GRAPH}
ONE_HOP_GNN_TRAITS = GNN_TRAITS | {Trait.ONE_HOP}
SOLVER_TRAITS = frozenset({Trait.EPOCHS, Trait.PENALTY, Trait.TRACEABLE})
BOOSTING_TRAITS = frozenset(
    {Trait.INPUT, Trait.EPOCHS, Trait.PATIENCE, Trait.LEARNING_RATE, Trait.PENALTY, Trait.TREES}
)
PROPAGATION_TRAITS = frozenset({Trait.EPOCHS, Trait.GRAPH, Trait.TELEPORT})
CONSTANT_TRAITS = frozenset({Trait.EPOCHS, Trait.BASELINE})
REGULARIZATION_DEFAULTS = {"dropout": 0.5, "weight_decay": 5e-4}
CUSTOM = "custom"  # the model name of a torch module that is passed from a script


@dataclass(frozen=True)
class ModelEntry:
    """The description, class path, traits and default settings of one model."""

    name: str
    summary: str
    path: str  # "module:class" under core.models, if it is a torch module
    traits: frozenset[Trait]
    defaults: dict[str, Any] = field(default_factory=dict)
    tasks: tuple[str, ...] = ("classify", "multilabel", "regress")
    estimator: str = "gradient"  # the training procedure: a key of ESTIMATORS

    def has_trait(self, trait: Trait) -> bool:
        return trait in self.traits

    def load_class(self) -> Any:
        """Import and return the model's class. This imports torch."""
        return pkgutil.resolve_name(f"core.models.{self.path}")

    def get_defaults(self, data_summary: DatasetSummary) -> dict[str, Any]:
        """Return the default settings for the dataset. The reranker gets fewer boosting rounds on a small graph."""
        if self.has_trait(Trait.RERANKS):
            return self.defaults | {"epochs": min(10 + (data_summary.edges or 0) // 25, self.defaults["epochs"])}
        return self.defaults

    def find_incompatibility(self, data_summary: DatasetSummary) -> str | None:
        """Return the reason why this model cannot run on the dataset, or None if it can."""
        if self.has_trait(Trait.GRAPH) and data_summary.edges is None:
            return "it needs a graph, and this data has no edges"
        if self.has_trait(Trait.INPUT) and data_summary.edges is None and not data_summary.features:
            return "it needs features or a graph, and this data has neither"
        return None


MODELS = (
    ModelEntry(
        "perceptron", "One layer, so only straight boundaries.", "linear:Perceptron", LINEAR_TRAITS, {"lr": 0.05}
    ),
    ModelEntry(
        "logistic",
        "Linear and solved exactly; on a graph, its eigenmap.",
        "linear:LogisticRegression",
        SOLVER_TRAITS | {Trait.INPUT},
        {"epochs": 500},
        ("classify", "multilabel"),
        "solver",
    ),
    ModelEntry(
        "ridge",
        "Linear and solved exactly; on a graph, its eigenmap.",
        "linear:LogisticRegression",
        SOLVER_TRAITS | {Trait.INPUT},
        {"epochs": 500},
        ("regress",),
        "solver",
    ),
    ModelEntry(
        "mlp",
        "Hidden layers bend the boundary; one row at a time.",
        "mlp:MLP",
        MLP_TRAITS,
        {"hidden": (16, 16), "epochs": 300, "weight_decay": 5e-4},
    ),
    ModelEntry(
        "gcn",
        "Each layer averages over a node's neighbours.",
        "gcn:GCN",
        ONE_HOP_GNN_TRAITS,
        {"hidden": (32,), **REGULARIZATION_DEFAULTS},
    ),
    ModelEntry(
        "chebyshev",
        "Learned graph filters that reach several hops.",
        "chebyshev:ChebNet",
        GNN_TRAITS | {Trait.ORDER},
        REGULARIZATION_DEFAULTS,
    ),
    ModelEntry(
        "sage",
        "Weighs a node apart from its neighbours.",
        "sage:GraphSAGE",
        ONE_HOP_GNN_TRAITS,
        {"hidden": (32,), **REGULARIZATION_DEFAULTS},
    ),
    ModelEntry(
        "gat",
        "Learns how much each neighbour counts.",
        "gat:GAT",
        ONE_HOP_GNN_TRAITS | {Trait.HEADS},
        {"hidden": (8,), "activation": "elu", **REGULARIZATION_DEFAULTS},
    ),
    ModelEntry(
        "sgc",
        "Linear, on features smoothed over the graph; quick.",
        "propagation:SGC",
        LINEAR_TRAITS | {Trait.GRAPH, Trait.HOPS},
        {"lr": 0.2, "epochs": 100, "weight_decay": 5e-5},
    ),
    ModelEntry(
        "appnp",
        "An MLP whose predictions spread by PageRank.",
        "propagation:APPNP",
        GNN_TRAITS | {Trait.HOPS, Trait.TELEPORT},
        {"hidden": (64,), "hops": 10, **REGULARIZATION_DEFAULTS},
    ),
    ModelEntry(
        "grand",
        "Learns to agree with itself; strong with few labels.",
        "propagation:GRAND",
        GNN_TRAITS | {Trait.HOPS, Trait.NODE_DROPOUT},
        {
            "hidden": (32,),
            "hops": 4,
            "node_dropout": 0.5,
            "consistency": 2.0,
            "averaging": 0.99,
            "epochs": 500,
            **REGULARIZATION_DEFAULTS,
        },
    ),
    ModelEntry(
        "directed",
        "Follows the edges out and the edges in apart.",
        "directed:DirGNN",
        ONE_HOP_GNN_TRAITS | {Trait.DIRECTION},
        {"hidden": (64, 64), "epochs": 300},
    ),
    ModelEntry(
        "trees",
        "Boosted trees on a node, its neighbours and their labels.",
        "",
        BOOSTING_TRAITS,
        {"lr": 0.05, "epochs": 1000, "patience": 80},
        estimator="trees",
    ),
    ModelEntry(
        "stacked",
        "One set of trees for all labels, on an embedding.",
        "",
        BOOSTING_TRAITS | {Trait.GRAPH, Trait.READS_LABELS},
        {
            "input": "embedding",
            "lr": 0.1,
            "epochs": 200,
            "patience": 60,
            "leaf_rows": 100,
            "column_share": 0.5,
            "penalty": 10.0,
        },
        ("multilabel",),
        "stacked",
    ),
    ModelEntry(
        "label-propagation",
        "Spreads the known labels along the edges.",
        "baselines:LabelPropagation",
        PROPAGATION_TRAITS,
        {"epochs": 50},
        ("classify",),
        "updates",
    ),
    ModelEntry(
        "label-propagation",
        "Spreads the known values along the edges.",
        "baselines:ValuePropagation",
        PROPAGATION_TRAITS,
        {"epochs": 50},
        ("regress",),
        "updates",
    ),
    ModelEntry(
        "label-propagation",
        "Spreads the known labels along the edges.",
        "baselines:MultilabelPropagation",
        PROPAGATION_TRAITS,
        {"epochs": 50},
        ("multilabel",),
        "updates",
    ),
    ModelEntry(
        "majority",
        "Always the commonest labels: the score to beat.",
        "baselines:MeanRegressor",
        CONSTANT_TRAITS,
        {"epochs": 1},
        ("multilabel",),
        "updates",
    ),
    ModelEntry(
        "majority",
        "Always the commonest class: the score to beat.",
        "baselines:MajorityClassifier",
        CONSTANT_TRAITS,
        {"epochs": 1},
        ("classify",),
        "updates",
    ),
    ModelEntry(
        "mean",
        "Always the mean: the score to beat.",
        "baselines:MeanRegressor",
        CONSTANT_TRAITS,
        {"epochs": 1},
        ("regress",),
        "updates",
    ),
    ModelEntry(
        "rerank",
        "Shortlists by quick searches, then reranks; strongest.",
        "",
        BOOSTING_TRAITS | {Trait.GRAPH, Trait.RERANKS},
        {
            "lr": 0.1,
            "epochs": 120,
            "patience": 40,
            "leaf_rows": 50,
            "column_share": 0.5,
            "cuts": "random",
            "penalty": 20.0,
        },
        ("links",),
        "reranker",
    ),
    ModelEntry(
        "ease",
        "Linear: which targets are linked to together.",
        "links:EaseModel",
        SOLVER_TRAITS,
        {},
        ("links",),
        "solver",
    ),
    ModelEntry(
        "walks",
        "Short walks that discount hubs and old edges.",
        "links:RandomWalkModel",
        SOLVER_TRAITS,
        {},
        ("links",),
        "solver",
    ),
    ModelEntry(
        "evidence",
        "A network that weighs how alike two nodes are.",
        "links:SimilarityMLP",
        GNN_TRAITS | {Trait.HOPS},
        {"hidden": (32,), "hops": 4, "weight_decay": 1e-4, "epochs": 300},
        ("links",),
    ),
    ModelEntry(
        "autoencoder",
        "A GCN places linked nodes close together.",
        "gcn:GCN",
        GNN_TRAITS,
        {"hidden": (64, 32)},
        ("links",),
    ),
    ModelEntry(
        "logistic",
        "Linear, on the eigenmap coordinates of both ends.",
        "links:PairLogisticRegression",
        SOLVER_TRAITS | {Trait.INPUT},
        {"input": "eigenmap"},
        ("links",),
        "solver",
    ),
    ModelEntry(
        "heuristic",
        "Counts shared neighbours: the score to beat.",
        "links:HeuristicModel",
        SOLVER_TRAITS | {Trait.HEURISTIC, Trait.BASELINE},
        {},
        ("links",),
        "solver",
    ),
    ModelEntry(
        "popularity",
        "The most linked to, or with times the most of late.",
        "links:PopularityModel",
        SOLVER_TRAITS | {Trait.BASELINE},
        {},
        ("links",),
        "solver",
    ),
)
_CUSTOM_ENTRY = ModelEntry(
    CUSTOM,
    "A torch or PyG module from a file of yours.",
    "custom:CustomModel",
    GRADIENT_TRAITS | {Trait.PARAMETERS},
    estimator="own",
)


def find_models_by_name(name: str) -> list[ModelEntry]:
    """Return the entries called `name`: one, or one per task. Raises InputError if there is none."""
    if custom_code.is_reference(name):
        return [replace(_CUSTOM_ENTRY, name=name)]
    matches = [entry for entry in (*MODELS, _CUSTOM_ENTRY) if entry.name == name.lower()]
    if not matches:
        raise make_unknown_name_error("model", name, (entry.name for entry in MODELS), "model")
    return matches


def list_task_models(task: str) -> list[ModelEntry]:
    """Return the built-in models that support `task`."""
    return [entry for entry in MODELS if task in entry.tasks]


def find_model(name: str, task: str) -> ModelEntry:
    """Return the model `name` for `task`; raise InputError if it does not support that task."""
    for entry in find_models_by_name(name):
        if task in entry.tasks:
            return entry
    valid_names = ", ".join(entry.name for entry in list_task_models(task))
    raise InputError(f"model {name} is not for task {task}. Choose from: {valid_names}.", "model")


def get_model_entry(settings: Settings) -> ModelEntry:
    """Return the registry entry for the model and task of `settings`."""
    return find_model(settings.model, settings.task)
