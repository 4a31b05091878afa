"""Infer which column holds a table's ids."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from core.data.key_matching import match_keys
from core.data.name_matching import normalize_name
from core.data.schema import AmbiguousInputError, Answer, Decision
from core.data.text_format import format_list
from core.io.schema import column_names
from core.io.schema.formats import detect_number_format
from core.io.schema.roles import has_sentences, is_date_column
from core.io.tables.cells import Cells
from core.io.tables.lists import NUMBER_LIST_PATTERN
from core.io.tables.numbers import parse_numbers
from core.io.tables.table import RawTable


def _rank_id_name(name: str) -> int:
    if normalize_name(name) in column_names.INDEX_NAMES:
        return 3
    return 2 if not column_names.is_id(name) else 0 if column_names.get_entity_type(name) in ("", "node") else 1


def find_id_name(table: RawTable) -> str | None:
    """Return the column of `table` whose name is most like that of its rows' ids, or None."""
    return min(filter(column_names.is_id, table.names), key=_rank_id_name, default=None)


def infer_id_column(table: RawTable, excluded_names: Collection[str]) -> Decision:
    """Choose the id column of a standalone `table`, outside `excluded_names`.

    It must be unique, and either be named like an id, or hold text and be a name column or the first column.
    """
    id_names = sorted(filter(column_names.is_id, table.names), key=_rank_id_name)
    for name in (*id_names, *filter(column_names.is_display_name, table.names), *table.names[:1]):
        column = table[name]
        if name in excluded_names or column.null_count:
            continue
        can_be_text_id = column.is_text and normalize_name(name) not in column_names.LABEL_NAMES
        if (name in id_names or (can_be_text_id and _has_id_strings(column))) and column.is_unique:
            return Decision(name, "it differs on every row")
    return Decision(None)


def _has_id_strings(column: Cells) -> bool:
    """Return whether `column` holds text other than amounts, dates, lists or sentences, which are features."""
    head = column.take_first(200)
    is_feature = has_sentences(head) or is_date_column(head) or head.compute_match_fraction(NUMBER_LIST_PATTERN) == 1
    return not is_feature and bool(parse_numbers(head, *detect_number_format(head))[1].all())


def count_id_matches(table: RawTable, ids: pd.Index, excluded_names: Collection[str]) -> dict[str, int]:
    """Map each plausible id column of `table` to the number of `ids` that it contains.

    Columns such as counts or ages also match a few ids, but are omitted: they repeat and mostly do not match.
    """
    match_counts, has_fractional_ids = {}, Cells.from_values(ids[:1000]).is_fractional
    for index, (name, column) in enumerate(table.columns.items()):
        has_id_name = column_names.is_id(name)
        if name in excluded_names or not (
            has_id_name or column_names.is_display_name(name) or index < 50 or index >= len(table.columns) - 5
        ):
            continue
        head = column.take_first(1000)
        if (2 * head.unique_count <= len(head) and index and not has_id_name) or (
            head.is_fractional and not (has_fractional_ids or has_id_name)
        ):
            continue
        if (
            index and not has_id_name and 1000 < len(table) <= 2 * len(ids)
        ):  # It needs a match in a quarter of the rows.
            sample = column.take_rows(np.random.default_rng(0).integers(len(table), size=200))
            if not match_keys(sample.to_index(), ids).coverage:
                continue
        count = match_keys(column.to_index(), ids).matched_count
        if count and (
            has_id_name or (index == 0 and 2 * head.unique_count > len(head)) or 2 * count >= min(len(ids), len(table))
        ):
            match_counts[name] = count
    return match_counts


def infer_matching_column(table: RawTable, ids: pd.Index, excluded_names: Collection[str]) -> Decision:
    """Choose the column that contains the most `ids`, preferring id-like names. A tie raises AmbiguousInputError."""
    counts = count_id_matches(table, ids, excluded_names)
    if not counts:
        return Decision(None)
    ranks = {name: _rank_id_name(name) if table.has_header else 1 if name == table.names[0] else 2 for name in counts}
    # A column that is named or placed like the ids may match fewer of them than one that matches by accident.
    top_names = [name for name in counts if counts[name] >= (0.5 if ranks[name] < 2 else 0.8) * max(counts.values())]
    top_names.sort(key=lambda name: (not table[name].is_unique, ranks[name], -counts[name]))
    best_name, *other_names = top_names
    if _is_sequential(table[best_name].to_index()) and (key := _find_real_key(table, ids, best_name, excluded_names)):
        return Decision(key, f"it holds the graph's ids, and {best_name!r} only numbers the rows")
    tied_names = [
        name
        for name in other_names
        if ranks[name] == ranks[best_name]
        and counts[name] >= 0.9 * counts[best_name]
        and table[name].is_unique
        and not table[name].text.equals(table[best_name].text)
    ]
    if tied_names:
        answers = [
            Answer(f"ids such as {format_list(table[name].get_examples())}", {"id_column": name})
            for name in (best_name, *tied_names)
        ]
        raise AmbiguousInputError(
            f"Several columns of {table.name} hold the graph's ids. Which are its rows' own?", answers
        )
    return Decision(best_name, "it holds the graph's ids")


def _find_real_key(table: RawTable, ids: pd.Index, counter_name: str, excluded_names: Collection[str]) -> str | None:
    """Return a column that matches `ids` decisively better than `counter_name`, which numbers the rows; or None."""
    counter_jaccard = match_keys(table[counter_name].to_index(), ids).jaccard_similarity
    for name in table.names[:10] if counter_jaccard < 0.8 else ():
        if name != counter_name and name not in excluded_names and not table[name].is_fractional:
            has_id_name = _rank_id_name(counter_name) == 3 and column_names.is_id(name)
            jaccard = match_keys(table[name].to_index(), ids).jaccard_similarity
            if jaccard > (counter_jaccard if has_id_name else max(0.9, 1.5 * counter_jaccard)):
                return name
    return None


def infer_join_key(table: RawTable, keys: Mapping[str, pd.Index], excluded_names: Collection[str]) -> Decision:
    """Choose which of a graph file's node `keys` (numbers or names) `table` matches best.

    Ties go to a key that is not sequential.
    """
    counts = {name: max(count_id_matches(table, ids, excluded_names).values(), default=0) for name, ids in keys.items()}
    top_names = [name for name in keys if counts[name] >= 0.9 * max(counts.values())]
    return Decision(min(top_names, key=lambda name: _is_sequential(keys[name])), "the node table holds them")


def _is_sequential(ids: pd.Index) -> bool:
    return ids[0] in ("0", "1", "0.0", "1.0") and Cells.from_values(ids).is_sequential
