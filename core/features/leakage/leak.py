"""A finding of the leakage probe, and its message."""

import shlex
from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum

from core.data.schema import EDGES, NODES


class Reason(StrEnum):
    """The evidence of leakage, as a clause of a note."""

    DETERMINES = "it determines the label on the training rows"
    FOLLOWS_LABELS = "it follows from the labels of the two ends on the training rows"
    RECORDED_LATER = "it predicts the label on the training rows, but is blank or constant on the unlabelled rows"


@dataclass(frozen=True)
class Leak:
    """An input column with target leakage."""

    name: str
    reason: Reason
    part: str = NODES
    keep_name: str | None = None  # the value of `keep` that includes it; None for a matrix column, which has none
    matrix_indices: tuple[int, ...] = ()  # its columns in `Dataset.features`, if it is not in a table

    @property
    def note(self) -> str:
        """The message for the user, with the remedy."""
        remedy = f"--keep {shlex.quote(self.keep_name)}" if self.keep_name else "--leakage none"
        kind = "edge column" if self.part == EDGES else "column"
        return f"Excluded {kind} {self.name!r}: {self.reason} (target leakage). Pass {remedy} to include it."


def get_input_name(feature_name: str, input_names: Collection[str]) -> str:
    """Return the one of `input_names` that `feature_name` derives from: tags for tags=jazz, x for x[0]."""
    candidates = feature_name, feature_name.rpartition("[")[0], feature_name.partition("=")[0]
    return next((name for name in candidates if name in input_names), feature_name)
