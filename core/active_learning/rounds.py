"""The labelling screen's data. The worker sends it to the app, so imports stay lightweight."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CrossValidationScore:
    """The query model's cross-validated value of one metric."""

    name: str
    value: float
    row_count: int  # number of labelled rows that were scored


@dataclass(frozen=True)
class QueryNeighbor:
    """A neighbour of a node that is offered for labelling."""

    id: str
    description: str  # its name, or the start of its text
    label: str | None
    predicted_label: str | None


@dataclass(frozen=True)
class QueryNode:
    """A node offered for labelling, with the context that an annotator needs."""

    id: str
    name: str | None
    label: str | None
    texts: dict[str, str]
    columns: dict[str, str]
    degree: int | None  # None if there is no graph
    neighbors: list[QueryNeighbor]  # a subset, ordered from the rarest class to the unlabelled
    probabilities: dict[str, float]  # the query model's prediction, by class


@dataclass(frozen=True)
class LabellingRound:
    """The state of active learning after the answers so far."""

    class_counts: dict[str, int]  # node count per class, in order of first appearance
    dataset_classes: tuple[str, ...]  # the classes that the dataset has without any answers
    answer_count: int
    mean_uncertainty: float | None  # mean of 1 minus the top probability, over the unlabelled pool
    score: CrossValidationScore | None
    missing_random_label_count: int  # additional randomly sampled labels that `score` requires
    requested_nodes: list[QueryNode]  # the nodes that were requested by id
    selected_nodes: list[QueryNode]
    random_nodes: list[QueryNode]
