"""Explanation results and their formatting. The worker sends them to the app, so imports stay lightweight."""

from dataclasses import dataclass, field
from typing import Literal

from core.data.text_format import format_count

DisplayValue = float | str | None


def format_display_value(value: DisplayValue) -> str:
    """Format `value` compactly for a table cell. None becomes an empty string."""
    if value is None or isinstance(value, str):
        return value or ""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"


def _format_percentage(fraction: float) -> str:
    """Use more decimals for a small `fraction`, so that the effects on a confident prediction do not round to 0."""
    decimals = 1 if fraction >= 1e-3 or not fraction else 2 if fraction >= 1e-4 else 3
    return f"{fraction:.{decimals}%}"


@dataclass(frozen=True)
class Attribution:
    """The effect of one feature, one neighbour or the graph on a prediction."""

    kind: Literal["feature", "neighbour", "graph"]
    name: str  # a column name, a word or a neighbour's id
    value: DisplayValue  # the node's feature value, or the neighbour's label
    effect: float  # decrease in the prediction when this cause is ablated
    typical: DisplayValue = None
    called: str | None = None  # a neighbour's name

    @property
    def title(self) -> str:
        return " ".join(filter(None, ["neighbour", self.name, self.called])) if self.kind == "neighbour" else self.name


@dataclass(frozen=True)
class Explanation:
    """The local explanation of one node's prediction."""

    NO_EFFECT_MESSAGE = "Taking away any one feature or neighbour leaves the prediction as it is."

    id: str
    name: str | None
    label: DisplayValue
    predicted: DisplayValue
    about: str | None  # the class whose probability is explained; None for regression
    probability: float | None
    reasons: list[Attribution]  # sorted by descending magnitude of effect
    neighbours: dict[str, int] = field(default_factory=dict)  # neighbour count per label
    neighbor_count: int | None = None  # if omitted, the sum of `neighbours`, which counts a node once per label

    @property
    def title(self) -> str:
        return f"{self.id} {self.name}" if self.name else self.id

    @property
    def legend(self) -> str:
        output_name = "the prediction" if self.about is None else f"the probability of {self.about}"
        return f"An effect is how much lower {output_name} is without that reason."

    @property
    def summary(self) -> str:
        label_suffix = "" if self.label is None else f", labelled {format_display_value(self.label)}"
        if self.probability is None:
            return f"predicted {format_display_value(self.predicted)}{label_suffix}"
        prediction_suffix = "" if self.about == self.predicted else f", predicted {self.predicted}"
        return f"{self.probability:.1%} {self.about}{prediction_suffix}{label_suffix}"

    @property
    def neighbor_summary(self) -> str:
        total = self.neighbor_count or sum(self.neighbours.values())
        counts = ", ".join(f"{count:,} {label}" for label, count in self.neighbours.items())
        return f"{format_count(total, 'neighbour')}: {counts}" if counts else ""

    def format_effect(self, effect: float) -> str:
        """Format `effect` with its sign: as a percentage for a class, otherwise in the target's units."""
        return ("-" if effect < 0 else "+") + (format_display_value if self.about is None else _format_percentage)(
            abs(effect)
        )


@dataclass(frozen=True)
class GlobalExplanation:
    """Feature importance: the mean change in the predictions when a column or the graph is ablated."""

    reasons: list[Attribution]  # sorted by descending effect
    of_classes: bool
    score: str  # name of the test metric in `with_graph` and `without_graph`
    with_graph: float | None = None
    without_graph: float | None = None
    summary: str = ""  # a sentence that compares those two scores

    @property
    def legend(self) -> str:
        output_name = "a probability" if self.of_classes else "a prediction"
        return f"An effect is how far {output_name} moves without it, on average."

    def format_effect(self, effect: float) -> str:
        """Format `effect` as a percentage for classification, otherwise in the target's units."""
        return _format_percentage(effect) if self.of_classes else format_display_value(effect)
