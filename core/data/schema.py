"""The schema of a dataset, as plain values. It is stored with a run, so that new files are read identically."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from core.errors import InputError
from core.settings.declarations import format_value

AS_SET = "as set"
EDGES, NODES = "edges", "nodes"  # what a column describes; the rows of a table without a graph count as nodes
LEFT_OUT = "left out"
# Roles of the columns that become model inputs.
FEATURE_ROLES = ("numeric", "category", "text", "date", "vector", "list")
FILE_LAYOUT_SETTINGS = ("delimiter", "header", "skip_lines", "comments", "form", "node_key", "joined_on")


@dataclass(frozen=True)
class Decision:
    """The value that was given or inferred for one reading setting, and the reason for it."""

    value: Any  # in the format of the setting of the same name; None if there is no such value
    reason: str = ""


@dataclass(frozen=True)
class ColumnRole:
    """The role and parsing options of one input column.

    `role` is one of FEATURE_ROLES or LEFT_OUT; for nodes also "id", "name", "label", "split" or "side"; for
    edges also "source", "target", "weight", "time", "type" or "direction".
    """

    name: str
    role: str
    reason: str = ""
    examples: list[str] = field(default_factory=list)
    part: str = NODES
    kept: bool = False  # requested by the user, so it is read verbatim and never excluded
    unit: str | None = None  # unit of its numbers; "" if they have none
    decimal: str | None = None  # "point" or "comma", if the values determine it
    day_first: bool | None = None  # for dates such as 01/02/2024
    markers: list[str] = field(default_factory=list)  # non-numeric tokens that are read as missing values

    @property
    def detail(self) -> str:
        """The reason for the role, and how the values were parsed."""
        date_order = {True: "day first", False: "month first", None: ""}[self.day_first]
        details = [
            self.reason,
            f"in {self.unit}" if self.unit else "",
            "decimal comma" if self.decimal == "comma" else "",
        ]
        return "; ".join(filter(None, [*details, date_order]))


@dataclass(frozen=True)
class Schema:
    """The reading decisions and column roles of a dataset."""

    decisions: dict[str, Decision] = field(default_factory=dict)  # keyed by the name of the setting that overrides each
    columns: tuple[ColumnRole, ...] = ()
    of_other_files: bool = False  # the schema is being applied to files other than those it was inferred from

    def get_value(self, setting: str) -> Any:
        """Return the decided value of `setting`, or None if there is no decision for it."""
        return self.decisions[setting].value if setting in self.decisions else None

    @property
    def is_tabular(self) -> bool:
        """Whether this is the schema of a table without a graph. Every graph has a "directed" decision."""
        return bool(self.decisions) and "directed" not in self.decisions

    def adapt_to_new_files(self) -> Self:
        """Return a copy for reading other files: keep the column roles and drop inferred file layout decisions."""
        reusable_decisions = {
            name: decision
            for name, decision in self.decisions.items()
            if not name.endswith(FILE_LAYOUT_SETTINGS) or decision.reason == AS_SET
        }
        return replace(self, decisions=reusable_decisions, of_other_files=True)

    def to_json(self) -> dict[str, Any]:
        decisions = {name: asdict(decision) for name, decision in self.decisions.items()}
        return {"decisions": decisions, "columns": [vars(column) for column in self.columns]}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        decisions = {name: Decision(**decision) for name, decision in stored["decisions"].items()}
        return cls(decisions, tuple(ColumnRole(**column) for column in stored["columns"]))


@dataclass(frozen=True)
class Answer:
    """One resolution of an AmbiguousInputError: its description and the settings that select it."""

    description: str
    settings: dict[str, Any]

    @property
    def flags(self) -> str:
        return " ".join(
            f"--{name.replace('_', '-')} {_quote_value(format_value(value))}" for name, value in self.settings.items()
        )


def _quote_value(value: str) -> str:
    return f'"{value}"' if " " in value else value


class AmbiguousInputError(InputError):
    """The input has several valid interpretations. The app offers `answers`; the message lists their flags."""

    def __init__(self, question: str, answers: list[Answer]) -> None:
        alternatives = "; or ".join(f"{answer.flags} ({answer.description})" for answer in answers)
        super().__init__(f"{question} Pass {alternatives}.", next(iter(answers[0].settings)))
        self.question, self.answers = question, answers

    def __reduce__(self) -> tuple[Any, ...]:
        return AmbiguousInputError, (self.question, self.answers)
