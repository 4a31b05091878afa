"""Infer the label column, whether it is a regression target, and which of its values mean unlabelled."""

from collections.abc import Collection, Mapping
from itertools import islice

import numpy as np

from core.data import name_matching
from core.data.schema import AmbiguousInputError, Answer, Decision
from core.io import multilabel
from core.io.schema import column_names
from core.io.schema.roles import infer_role
from core.io.tables.cells import MISSING_MARKERS, Cells, is_rare, normalize_text, to_categorical

MAX_CANDIDATE_COUNT = 20
MAX_IMPLICIT_CLASS_COUNT = 20  # integers with at most this many distinct values are always classes
_UNLABELLED_WORDS = {"unknown", "unk", "unlabelled", "unlabeled", "no label", "not known", "missing", "tbd"}
UNLABELLED_MARKERS = {*_UNLABELLED_WORDS, "-", "--", "??"}
Columns = Mapping[str, Cells]


def infer_label_column(columns: Columns, is_graph: bool, is_bipartite: bool = False) -> Decision:
    """Choose the only candidate named label, class, target or y, or the 0/1 columns named like label_a and label_b.

    Otherwise choose the only one named group, value or similar if `is_graph`, or else the only candidate. That weaker
    evidence is not used if another column may be a label with few values so far, or if `is_bipartite`: the attributes
    of users and items are features for recommending.
    """

    def find_named_columns(name_rank: int) -> list[str]:
        return [name for name in columns if _rank_label_name(name) == name_rank and _can_be_label(name, columns)]

    named_group, partial_group = multilabel.find_indicator_groups(columns)
    if names := find_named_columns(0) or ([",".join(named_group)] if named_group else []):
        return Decision(names[0], "going by its name") if len(names) == 1 else Decision(None)
    if is_bipartite:
        return Decision(None)
    if not any(map(_has_only_positives, columns.values())) and is_graph and (names := find_named_columns(1)):
        return Decision(names[0], "going by its name") if len(names) == 1 else Decision(None)
    names = list(islice((name for name in columns if name not in partial_group and _can_be_label(name, columns)), 2))
    names += [",".join(partial_group)] if partial_group else []
    if len(names) != 1 or any(_rank_label_name(name) == 0 and not columns[name].unique_count > 1 for name in columns):
        return Decision(None)
    return Decision(
        names[0], "they are blank on the same rows" if partial_group else "the only column with a few repeated values"
    )


def _has_only_positives(column: Cells) -> bool:
    """Return whether `column` is one value, such as fraud, on some rows, and blank on many of the others."""
    return not is_rare(column.null_count, len(column)) and column.non_null_count > 1 and column.unique_count == 1


def find_label_candidates(columns: Columns) -> list[str]:
    """Return the columns that could hold classes, most likely first, or else the numeric columns."""

    def get_sort_key(name: str) -> tuple[bool, bool, int, bool]:
        # A prediction target is usually only partly labelled.
        is_nearly_complete = columns[name].non_null_count > 0.9 * len(columns[name])
        rank = _rank_label_name(name)
        return rank > 0, is_nearly_complete, rank, columns[name].float_values is not None

    sorted_names = sorted(columns, key=get_sort_key)
    class_columns = (name for name in sorted_names if _can_be_label(name, columns))
    numeric_columns = (
        name
        for name, column in columns.items()
        if not column_names.is_coordinate(name) and infer_role(name, column)[0] == "numeric"
    )
    groups = [",".join(group) for group in multilabel.find_indicator_groups(columns) if group]
    return [*groups, *islice(class_columns, MAX_CANDIDATE_COUNT)] or list(islice(numeric_columns, MAX_CANDIDATE_COUNT))


def _rank_label_name(name: str) -> int:
    key = name_matching.normalize_name(name)
    return 0 if key in column_names.LABEL_NAMES else 1 if key in column_names.GROUP_NAMES else 2


def _can_be_label(name: str, columns: Columns) -> bool:
    """Return whether column `name` has a few repeated values, or is numeric and named like a regression target."""
    column, rank = columns[name], _rank_label_name(name)
    if _has_only_positives(column) or (rank == 0 and multilabel.infer_label_separator(name, column).value):
        return True
    is_text = column.float_values is None
    is_caption = name == "label" and is_text and column.unique_count == column.non_null_count > max(2, len(column) / 2)
    if not column.non_null_count or is_caption or column_names.is_coordinate(name):
        return False
    if _is_regression_target_name(name, columns) and infer_role(name, column, force_include=True)[0] == "numeric":
        return column.unique_count > 1
    if column.is_fractional or column.take_first(5000).unique_count > 1000:
        return False
    is_likely_label = rank < 2 or len(columns) == 1
    if is_text and rank and infer_role(name, column, force_include=True)[0] in ("date", "vector", "list"):
        return False
    unique_count = len(to_categorical(column)[0].categories) if is_text else column.unique_count
    has_repeats = unique_count <= min(column.non_null_count / 2, 1000 if is_likely_label else 100 if is_text else 20)
    # With very few labels, each class may occur only once.
    has_few_values = unique_count <= 10 and unique_count < (len(column) if is_likely_label else column.non_null_count)
    return unique_count > 1 and (has_repeats or (has_few_values and (is_likely_label or is_text)))


def _is_regression_target_name(name: str, columns: Collection[str]) -> bool:
    """Accept "target", and "y" unless there is an "x". "label" is excluded: in graph files it is a caption."""
    key = name_matching.normalize_name(name)
    return key == "target" or (key == "y" and not name_matching.find_column("x", columns))


def infer_target_type(name: str, values: np.ndarray) -> Decision:
    """Choose regression ("quantity") if `values` have fractions, or have many distinct values that are not codes.

    Codes repeat, and are either consecutive from 0 or 1 or in a column with a `name` such as class or postcode.
    """
    unique_values = np.unique(values[np.isfinite(values)])
    if (unique_values != unique_values.round()).any():
        is_regression = len(unique_values) > 2
    elif is_regression := len(unique_values) > MAX_IMPLICIT_CLASS_COUNT:
        are_codes = unique_values[0] in (-1, 0, 1) and len(unique_values) >= 0.95 * (np.ptp(unique_values) + 1)
        has_class_name = not column_names.CLASS_WORDS.isdisjoint(name_matching.tokenize_name(name))
        is_regression = 2 * len(unique_values) > len(values) or not (are_codes or has_class_name)
    return Decision("quantity", "its numbers measure something") if is_regression else Decision("classes")


def _get_normalized_values(column: Cells) -> set[str]:
    if column.float_values is not None and column.is_fractional:
        return set()
    return {normalize_text(value) for value in column.text.unique().drop_null()[:10_000].to_pylist()}


def find_unlabelled_markers(column: Cells) -> list[str]:
    """Return the UNLABELLED_MARKERS that occur in `column`, except "-" and "--" if "+" also occurs."""
    values = _get_normalized_values(column)
    return sorted((values & UNLABELLED_MARKERS) - ({"-", "--"} if "+" in values else set()))


def infer_unlabelled_values(name: str, column: Cells) -> Decision:
    """Choose the values that mean unlabelled: words such as unknown, and -1 with classes numbered from 0 or 1.

    -1, 0 and 1 alone may be two or three classes, which raises AmbiguousInputError. -1 and 1 are two classes.
    """
    values, markers = _get_normalized_values(column), find_unlabelled_markers(column)
    codes = values - {*markers, *MISSING_MARKERS, "-1"}
    consecutive_codes = ({*map(str, range(start, start + len(codes)))} for start in (0, 1))
    if "-1" in values and len(codes) > 1 and codes in consecutive_codes:
        if codes == {"0", "1"}:
            answers = [
                Answer("no label", {"unlabelled": ["-1"]}),
                Answer("a third class", {"label": name, "keep": [name]}),
            ]
            raise AmbiguousInputError(f"The label {name!r} holds -1, 0 and 1. What is -1?", answers)
        markers.append("-1")
    return Decision(markers, "such values mean that the label is not known" if markers else "")
