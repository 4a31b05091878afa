"""Check the ids of a file before a join, and describe why they do not match."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from core.data.key_matching import find_rounded_keys, locate_ids
from core.data.text_format import format_count, format_list
from core.errors import InputError
from core.io.schema import column_names
from core.io.schema_builder import SchemaBuilder
from core.io.tables import cells
from core.io.tables.cells import Cells
from core.io.tables.table import RawTable


def find_row_number_columns(table: RawTable, id_name: str) -> list[str]:
    """Return the columns other than `id_name` that only number the rows of `table`."""
    return [name for name, column in table.columns.items() if name != id_name and _is_row_number(name, column)]


def _is_row_number(name: str, column: Cells) -> bool:
    if name == "index":  # pandas' index, perhaps with gaps
        return column.is_unique and not column.is_fractional
    return column.is_sequential and (len(column) >= 20 or column_names.is_id(name))


def index_by_column(table: RawTable, name: str) -> tuple[pd.Index, RawTable, list[str]]:
    """Return the ids in column `name`, the other columns and notes. Rows equal but for their number are dropped."""
    notes = []
    if table[name].null_count:
        row_description = table.describe_row(int(np.argmax(table[name].values.is_null())))
        raise InputError(f"{row_description} has no id in the column {name!r}. Fill it in or remove the row.")
    if not table[name].is_unique:
        row_number_names = find_row_number_columns(table, name)
        rows = table.find_distinct_rows(row_number_names)
        ids = table[name].to_series()[rows]
        if len(duplicate_ids := ids[ids.duplicated(keep=False)]):
            first_row, second_row = table.row_numbers[duplicate_ids.index[duplicate_ids == duplicate_ids.iloc[0]][:2]]
            raise InputError(
                f"Rows {first_row} and {second_row} of {table.name} have the same id, {duplicate_ids.iloc[0]!r}, "
                f"in the column {name!r}. Keep one row for each id, or set id_column to another column. If an id has "
                "a row for each of its labels, give the label the role list.",
                "id_column",
            )
        notes.append(f"Dropped {format_count(len(table) - len(rows), 'repeated row')} of {table.name}.")
        # With gaps, a row number that is not named like an id would be taken for a feature.
        feature_like_names = [other for other in row_number_names if not column_names.is_id(other)]
        notes[-1] += f" Left out {format_list(feature_like_names)} (numbers the rows)." if feature_like_names else ""
        table = table.take_rows(rows).drop_columns(*feature_like_names)
    return table[name].to_index(), table.drop_columns(name), notes


def describe_spelling_mismatch(ids: pd.Index | pd.Series, other_ids: pd.Index | pd.Series) -> str:
    """Describe a pair from `ids` and `other_ids` that differs only in spelling, or return "" if there is none."""
    ids_by_key = {
        cells.normalize_text(other_id).lstrip("0"): other_id for other_id in other_ids[:50_000].dropna().tolist()
    }
    for node_id in ids[:50_000].dropna().tolist():
        if (other_id := ids_by_key.get(cells.normalize_text(node_id).lstrip("0"))) is not None and other_id != node_id:
            return f" Ids must agree in letter case and spelling: {node_id!r} is not {other_id!r}."
    return ""


def get_key_columns(node_table: RawTable | None) -> list[Cells]:
    """Return the columns that may hold the ids of `node_table`: the first, and those named like ids."""
    columns = {} if node_table is None else node_table.columns
    return [column for index, (name, column) in enumerate(columns.items()) if not index or column_names.is_id(name)]


def check_precision(ids: pd.Index, columns: Sequence[Cells], name: str, schema_builder: SchemaBuilder) -> None:
    """Raise InputError if `ids`, from `columns` of the input `name`, were rounded: distinct ids may have merged."""
    if schema_builder.is_reloading:
        return
    rounded_ids = list(find_rounded_keys(ids)[:3])
    for column in columns:
        if pa.types.is_floating(column.values.type) and column.non_null_count:
            max_exact_integer = 2 ** (np.finfo(column.values.type.to_pandas_dtype()).nmant + 1)
            rounded_ids += [largest] if (largest := pc.max(column.values).as_py()) > max_exact_integer else []
    if rounded_ids:
        raise InputError(
            f"{name} has ids such as {format_list(rounded_ids, 2)}, which a spreadsheet or a float type has rounded, "
            "so distinct ids may have become equal. Export the ids as text. To take the endpoints of edges as "
            "written, name their column in --keep.",
            "keep",
        )


def make_no_match_error(name: str, ids: pd.Index, columns: Sequence[pd.Series | pd.Index], setting: str) -> InputError:
    """Build the error for a file `name` none of whose `columns` contains any of `ids`."""
    hint = next(filter(None, (describe_spelling_mismatch(column[:1000], ids) for column in columns[:20])), "")
    return InputError(
        f"No ids in {name} match those of the data, such as {format_list(ids)}.{hint} "
        "Check that the files belong together and that one column holds the ids.",
        setting,
    )


def describe_similar_ids(ids: pd.Index) -> list[str]:
    """Return a note if some `ids` differ only in case or spelling. They remain distinct: ids are never modified."""
    text = cells.to_arrow(ids)
    is_ascii = pc.all(pc.string_is_ascii(text)).as_py()
    normalized = text if is_ascii else pc.replace_substring_regex(pc.utf8_normalize(text, "NFKC"), r"\p{Pd}", "-")
    normalized = pc.ascii_rtrim(pc.ascii_lower(text) if is_ascii else pc.utf8_lower(normalized), ".")
    if normalized.equals(text) or len(pc.unique(normalized)) == len(ids):
        return []
    first_indices = locate_ids(*[pd.Index(pd.array(normalized, dtype="str"))] * 2)
    duplicate_indices = np.flatnonzero(first_indices != np.arange(len(ids)))
    return [
        f"{format_count(len(duplicate_indices), 'id differs', 'ids differ')} from another only in letter case or "
        f"spelling, as {ids[duplicate_indices[0]]!r} from {ids[first_indices[duplicate_indices[0]]]!r}. "
        "They are kept as different nodes."
    ]
