"""The worker's protocol: each call and the type of its response. See `handler`. Imports stay lightweight."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from core.active_learning.rounds import LabellingRound
from core.config.request import Request
from core.config.suggestion import Suggestion
from core.data.metadata import DatasetReport
from core.inspection.explanations.attributions import Explanation, GlobalExplanation
from core.storage.record import PlanKind

if TYPE_CHECKING:
    from core.inspection.frames import Frame, Scene
    from core.inspection.review_list import ReviewList


class Call[ResponseT]:
    """Base class of the requests to a worker, generic in the response type."""


@dataclass(frozen=True)
class DatasetDescription:
    """The response to `DescribeDataset`."""

    source: dict[str, Any]  # with absolute paths
    report: DatasetReport
    preview: dict[str, Any]


@dataclass(frozen=True)
class DescribeDataset(Call[DatasetDescription]):
    """Load the dataset in `source` and describe it."""

    source: dict[str, Any]


@dataclass(frozen=True)
class SelectModel(Call[Suggestion | None]):
    """Race the candidate models for `request`. The response is the winner, or None if its task has no race."""

    request: Request


@dataclass(frozen=True)
class StartTraining(Call[str]):
    """Start a run or a study. The worker responds with its id immediately, and then trains."""

    request: Request
    kind: PlanKind = PlanKind.RUN
    vary: dict[str, Any] | None = None
    data_run_id: str | None = None  # a run whose stored data replaces the request's source
    name: str = ""
    paced: bool = False
    predictions_path: str | None = None
    config_path: str | None = None  # the file that the request was read from


@dataclass(frozen=True)
class ResumeTraining(Call[str]):
    """Resume a run or a study with `changes` to its settings. The response is as for `StartTraining`."""

    run_id: str
    changes: dict[str, Any] = field(default_factory=dict)
    paced: bool = False


@dataclass(frozen=True)
class ExportArtifact(Call[str]):
    """Export one artifact of a run or a study, to `path` if given."""

    run_id: str
    artifact: str
    path: str | None = None


@dataclass(frozen=True)
class PredictDataset(Call[list[str]]):
    """Apply a run's model, or a study's best model, to other data. The response is the notes for the user."""

    run_id: str
    source: dict[str, Any]
    path: str
    allow_drift: bool = False


@dataclass(frozen=True)
class NodeList:
    """The response to `ListNodes`."""

    model_version: str  # later calls pass it back, to be answered by the same model
    review_list: "ReviewList"
    note: str


@dataclass(frozen=True)
class ListNodes(Call[NodeList]):
    """List every node with its prediction by a run's current model or a study's best model."""

    run_id: str


@dataclass(frozen=True)
class PredictOutOfFold(Call["ReviewList"]):
    """List the nodes again, with each labelled node predicted by a model trained without its label."""

    run_id: str
    model_version: str | None


@dataclass(frozen=True)
class NodeExplanation:
    """The response to `ExplainNode`."""

    explanation: Explanation
    epoch: int  # the epoch of the model's weights
    neighborhood_view: "tuple[Scene, Frame] | None"


@dataclass(frozen=True)
class ExplainNode(Call[NodeExplanation]):
    """Explain one node's prediction, for `class_name` or else for the predicted class."""

    run_id: str
    model_version: str | None
    node_id: str
    class_name: str | None = None


@dataclass(frozen=True)
class ExplainModel(Call[GlobalExplanation]):
    """Compute the model's global explanation."""

    run_id: str
    model_version: str | None


@dataclass(frozen=True)
class GetLabellingRound(Call[LabellingRound]):
    """Select the next nodes to label. `source` excludes the answers, and `answers_path` need not exist yet."""

    source: dict[str, Any]
    answers_path: str
    displayed_ids: tuple[str, ...] = ()


@dataclass(frozen=True)
class ListNetworks(Call[list[str]]):
    """List the networks in the Netzschleuder catalogue."""


@dataclass(frozen=True)
class DescribeNetwork(Call[dict[str, Any]]):
    """Fetch the metadata of one Netzschleuder network."""

    name: str


@dataclass(frozen=True)
class NodeSummary:
    """One node of a link model's graph, for display."""

    index: int
    id: str
    name: str
    side: str
    degree: int


@dataclass(frozen=True)
class FindNodes(Call[tuple[list[NodeSummary], int]]):
    """Search a link model's nodes by id or name. The response is the first matches and the match count."""

    run_id: str
    search_text: str


@dataclass(frozen=True)
class Recommendation:
    """One recommended link target."""

    node: NodeSummary
    rank: int
    score: float
    reason: str


@dataclass(frozen=True)
class RecommendLinks(Call[list[Recommendation]]):
    """Recommend the `top_k` most probable new links of one node."""

    run_id: str
    node_index: int
    top_k: int = 10


@dataclass(frozen=True)
class ProgressUpdate:
    """A progress message. Any number may precede the `Reply`."""

    message: str
    fraction: float | None


@dataclass(frozen=True)
class Reply:
    """The result of a call: a response or an error."""

    response: Any = None
    error: Exception | None = None
    is_training: bool = False  # the worker is busy until it sends another reply in which this is False
