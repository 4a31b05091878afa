"""Tell endorsements from low ratings. A low-rated edge is known, so it is never proposed, but it is no link."""

from dataclasses import dataclass

import numpy as np

from core.data.edge_aggregates import get_edge_columns
from core.data.edges import Edges
from core.data.name_matching import tokenize_name
from core.errors import InputError
from core.settings.declarations import format_value

RATING_WORDS = frozenset({"rating", "ratings", "rated", "stars", "star", "liked", "thumbs", "vote", "sign"})
COUNT_WORDS = frozenset({"count", "total", "num", "number", "n", "id", "date", "time", "at", "avg", "average", "mean"})
AMBIGUOUS_WORDS = frozenset({"score", "column", "overall", "grade"})  # "column 3" is the name in a file without header
SCALE_MAXIMA = 5, 10


@dataclass(frozen=True)
class LowRatings:
    """The edges whose value in `column` is below `min_rating`."""

    column: str
    min_rating: float
    mask: np.ndarray

    @property
    def note(self) -> str:
        """The message for the user, with the remedy."""
        return (
            f"{self.mask.sum():,} of {len(self.mask):,} edges have {self.column!r} below "
            f"{format_value(self.min_rating)}, so they are not learnt or tested as links, and are never proposed. "
            "To change that, set min_rating to a number or none."
        )


def _has_rating_scale(values: np.ndarray) -> bool:
    """Return whether `values` are steps up to 5 or 10 that, unlike counts, do not thin out towards the top."""
    steps, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if not 1 < len(steps) <= 21 or steps[-1] not in SCALE_MAXIMA or (2 * steps % 1).any():
        return False
    return bool(counts[-1] >= counts[0] / 2)


def find_rating_column(edges: Edges, min_rating: str) -> str | None:
    """Return the name of the edge column that holds ratings, or None. `min_rating` is the setting."""
    if min_rating == "none":
        return None
    columns = {
        name: values
        for name, values in get_edge_columns(edges).items()
        if isinstance(values, np.ndarray) and values is not edges.times and not np.isnan(values).all()
    }
    words = {name: set(tokenize_name(name)) for name in columns}
    names = [name for name in columns if words[name] & RATING_WORDS and not words[name] & COUNT_WORDS]
    names += [name for name in columns if words[name] & AMBIGUOUS_WORDS and _has_rating_scale(columns[name])]
    if edges.weights is not None and (min_rating != "auto" or (edges.weights < 0).any()):
        names.append(edges.get_column_name("weight"))
    if min_rating == "auto" or names:
        return next(iter(names), None)
    if len(columns) != 1:
        raise InputError("min_rating needs an edge column of ratings. Name it with --weight.", "min_rating")
    return next(iter(columns))


def _infer_min_rating(ratings: np.ndarray) -> float:
    """Return the lowest of `ratings` above the middle of their scale: 4 of 1 to 5, or the lowest positive one."""
    low, high = np.nanmin(ratings), np.nanquantile(ratings, 0.99, method="higher")  # a sentinel is not the top
    midpoint = 0 if low < 0 else (min(low, 1 if high > 1 else 0) + high) / 2
    return float(ratings[ratings > midpoint].min()) if (ratings > midpoint).any() else float(low)


def find_low_ratings(edges: Edges, min_rating: str) -> LowRatings | None:
    """Return the low-rated `edges` under the `min_rating` setting; None if there are none. A blank rating is a link."""
    if (name := find_rating_column(edges, min_rating)) is None:
        return None
    ratings = np.asarray(get_edge_columns(edges)[name])
    threshold = _infer_min_rating(ratings) if min_rating == "auto" else float(min_rating)
    if (mask := ratings < threshold).all():
        raise InputError(f"min_rating is {min_rating}, and every value of {name!r} is lower.", "min_rating")
    return LowRatings(name, threshold, mask) if mask.any() else None
