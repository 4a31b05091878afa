"""Sort orders and filters for the review list."""

from dataclasses import dataclass
from enum import StrEnum

ALL, UNLABELLED = "all", "unlabelled"


class SortOrder(StrEnum):
    """The sort orders of the review list. The values are the on-screen labels."""

    UNCERTAINTY = "least certain first"
    CLASS = "likeliest first"
    MISLABELLED = "probably mislabelled first"
    HIGHEST = "highest first"
    LOWEST = "lowest first"
    ERROR = "largest error first"


@dataclass(frozen=True)
class ReviewQuery:
    """A sort order and the filters to apply to a review list."""

    order: SortOrder | None = None  # None selects the list's default order
    class_index: int = 0  # used by SortOrder.CLASS
    subset: str = ALL  # ALL, UNLABELLED or a split name
    errors_only: bool = False
    search_text: str = ""
