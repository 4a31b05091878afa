"""Dataset metadata, as plain values that can be sent from the worker to the app."""

from collections.abc import Callable
from dataclasses import dataclass, field

from core.data.schema import ColumnRole, Decision

SPLIT_NAMES = ("train", "validation", "test")
TRAIN, VALIDATION, TEST, UNUSED = 0, 1, 2, -1  # the values of a split assignment
UNLABELLED = -1
LABEL_SEPARATOR = ";"
NO_LABELS_TEXT = "(none)"  # how an empty set of labels is displayed
# How a node was queried for a label; only random sampling is unbiased.
ACTIVELY_SELECTED, RANDOMLY_SAMPLED, SKIPPED = ("chosen", "random", "skipped")
ProgressCallback = Callable[[str, float | None], None]  # takes a message and the completed fraction, if known


@dataclass(frozen=True)
class SplitEvidence:
    """What the data implies about how to split it."""

    split: str = ""  # the default value of the setting `split`, or "" for the task's own default
    time_column: str | None = None  # for a split by time, even if that is not the default
    group_column: str | None = None
    combines_time_and_group: bool = False  # a split by `time_column` also keeps the groups together


@dataclass(frozen=True)
class DatasetSummary:
    """The dataset statistics that determine the applicable models and their defaults."""

    nodes: int
    edges: int | None  # None for a table without a graph
    features: int
    classes: int
    labelled: int
    own_splits: int = 0
    label_candidates: list[str] = field(default_factory=list)  # possible label columns, when no label is selected
    quantity: bool = False  # the label is a regression target, and there are no classes
    numbered_classes: bool = False  # the class names are numeric, so the label could be a regression target
    multilabel: bool = False  # a sample has any number of the `classes`
    directed: bool = False
    two_mode: bool = False
    timed: bool = False
    sparse_features: bool = False  # high-dimensional and sparse, such as text or bags of words
    edge_features: int = 0  # how many of `features` are aggregates of edge columns
    chosen: int = 0  # how many of `labelled` were actively selected, and so are used only for training
    split_evidence: SplitEvidence = SplitEvidence()  # set once a level has inferred it
    # Statistics of the training labels, set once a task has computed them:
    training: int = 1  # training row count
    imbalance: float = 1.0  # ratio of the largest class count to the smallest
    rarest: str | None = None
    skewed: bool = False
    leaking_weights: bool = False  # the edge weights leak the label, so models ignore them by default


@dataclass(frozen=True)
class DatasetReport:
    """The report that `inspect` prints and the Dataset screen shows."""

    name: str
    outline: DatasetSummary
    classes: dict[str, int]
    components: int | None
    homophily: float | None  # fraction of the edges between labelled nodes whose endpoints have the same class
    columns: list[ColumnRole]
    notes: list[str]
    summary: str = ""  # one-line description of the loaded data
    decisions: dict[str, Decision] = field(default_factory=dict)
    sides: dict[str, int] = field(default_factory=dict)  # node count of each side of a bipartite graph
    # Statistics of a regression target, under the keys "least", "median" and "most".
    quantity: dict[str, float] = field(default_factory=dict)
    label_cardinality: float | None = None  # mean number of labels per labelled sample, for a multi-label target
