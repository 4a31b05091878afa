"""Types of the documents stored in run and study directories."""

from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any

from pydantic import BaseModel

from core.data.metadata import DatasetSummary
from core.tasks.metrics import Metrics
from core.training.events import SeedResult, Status, summarize_seeds

FORMAT_VERSION = 2
BUDGET_EXHAUSTED_NOTE = "The time budget ran out before every trial had run. Resume to go on."


class PlanKind(StrEnum):
    """Whether a plan is a single run, a comparison or a sweep."""

    RUN = auto()
    COMPARE = auto()
    SWEEP = auto()


class DataRecord(BaseModel):
    """Identity and summary of the dataset that a run or study trains on."""

    name: str
    fingerprint: str  # digest of all the data that training can access
    outline: DatasetSummary
    label: str | None = None
    files: list[str] = []
    summary: str = ""  # one-line description of the loaded data
    notes: list[str] = []


class Record(BaseModel):
    """The requested configuration: fields common to runs and studies."""

    format: int = FORMAT_VERSION
    created: float = 0.0
    data: DataRecord
    config: str | None = None  # path of the config file that supplied the settings
    options: dict[str, Any] = {}  # the StudySettings that were set explicitly
    predictions: str | None = None  # output path for the final predictions


class RunRecord(Record):
    """The content of run.json."""

    name: str
    batch: str | None = None  # id of the parent study
    source: dict[str, Any] | None  # settings that load the data; None for in-memory data
    settings: dict[str, Any]  # every applicable setting
    planned: list[str] | None = None  # `lr_changes` at the start of the run
    reason: str = ""  # why the model was selected, if it was selected automatically
    preset: str | None = None
    versions: dict[str, str] = {}


class StudyRecord(Record):
    """The content of batch.json."""

    kind: PlanKind
    runs: list[str] = []
    pending_runs: list[RunRecord] = []  # the record of each of `runs`, until all their directories exist
    given: dict[str, Any] | None = None  # for an adaptive comparison: the user's settings and the target seed count


@dataclass(frozen=True)
class EnsembleSummary:
    """The weights and scores of a comparison's ensemble, with one SeedResult per validation fold."""

    shares: dict[str, float]  # ensemble weights by run name
    seeds: list[SeedResult]


@dataclass(frozen=True)
class State:
    """The content of state.json: the status and results so far."""

    status: Status
    worker: str = ""  # token of the owning worker's lock
    error: str | None = None
    seeds: list[SeedResult] = field(default_factory=list)  # results of the seeds that have ended
    notes: list[str] = field(default_factory=list)
    blend: EnsembleSummary | None = None

    @property
    def is_active(self) -> bool:
        return self.status.is_active

    @property
    def status_label(self) -> str:
        """The status for display: "out of time" for a study whose budget expired before all its trials ran."""
        return "out of time" if BUDGET_EXHAUSTED_NOTE in self.notes else self.status

    @property
    def metrics(self) -> Metrics:
        return summarize_seeds(self.seeds)[0]


@dataclass(frozen=True)
class Control:
    """The commands that viewers write for the worker."""

    paused: bool = False
    steps: int = 0  # monotonic counter; while paused, each increment allows one epoch
    stop: bool = False
    paced: bool = False
    lr: float | None = None


@dataclass(frozen=True)
class Phase:
    """The worker's current activity outside the epoch loop, with its completed fraction."""

    name: str
    fraction: float | None = None


SAVING_PHASE = "Saving"  # the phase with which a worker acknowledges a stop request
