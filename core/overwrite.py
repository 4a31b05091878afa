"""Decide whether an output may replace an existing file, or whether that file could hold a user's labels."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from core.errors import InputError

PREDICTION_COLUMNS = {"id", "split", "label", "predicted"}
UNLABELLED_OUTPUT_COLUMNS = (
    {"source", "target", "score"},  # link predictions and recommendations
    {"id", "x0"},  # embeddings
    {"seed", "epoch"},  # a run's history
    {"name", "model", "run", "status"},  # a ranking
)
NON_TABULAR_SUFFIXES = (".png", ".svg", ".pdf", ".html", ".safetensors")
TEXT_SAMPLE_CHARACTER_COUNT = 2**16
MODEL_SIGNATURE = "graphlearn-tui model"
SIGNATURE_SEARCH_BYTES = 512  # safetensors writes its metadata first


def has_model_signature(path: Path) -> bool:
    """Return whether `path` is a file with MODEL_SIGNATURE in its header. The remainder is not validated."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return f'"format":"{MODEL_SIGNATURE}"'.encode() in file.read(SIGNATURE_SEARCH_BYTES)


def check_overwrite(path: Path) -> None:
    """Raise InputError if `path` is an existing file that could hold a user's labels."""
    if path.is_file() and path.stat().st_size and not _is_replaceable(path):
        raise InputError(
            f"{path} exists and may hold labels, so it is never overwritten. Choose another name, or delete the "
            "file first."
        )


def _is_replaceable(path: Path) -> bool:
    suffix = path.suffix.lower()
    try:
        if suffix == ".parquet":
            return _is_unedited_output(_iter_parquet_rows(path))
        if suffix in (".csv", ".tsv"):
            # Only the ASCII column names and whether a cell is empty matter, so undecodable bytes do not.
            with path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
                return _is_unedited_output(csv.reader(file, delimiter="," if suffix == ".csv" else "\t", strict=True))
        return suffix in NON_TABULAR_SUFFIXES or has_model_signature(path) or _is_text_without_label_header(path)
    except (OSError, ValueError, csv.Error):
        return False


def _iter_parquet_rows(path: Path) -> Iterator[list[str]]:
    """Yield the header, then each row as text. A null is an empty string."""
    from pyarrow import parquet

    yield parquet.read_schema(path).names
    for record in parquet.read_table(path).to_pylist():
        yield ["" if value is None else str(value) for value in record.values()]


def _is_unedited_output(rows: Iterator[list[str]]) -> bool:
    """Return whether `rows`, header first, are a table that this program wrote, with no labels added by a user."""
    header = [name.strip().lower() for name in next(rows, [])]
    if "picked" in header:  # an answers file: the labelling screen writes this column
        return False
    if PREDICTION_COLUMNS.issubset(header):  # its column `label` is a copy of the input's
        return True
    if header[:2] == ["id", "label"]:  # the output of `suggest`, replaceable only while every label is empty
        return all(len(row) == len(header) and not row[1].strip() for row in rows if row)
    return "label" not in header and any(columns.issubset(header) for columns in UNLABELLED_OUTPUT_COLUMNS)


def _is_text_without_label_header(path: Path) -> bool:
    """Return whether `path` is text, such as an exported config, in which no line names both `id` and `label`."""
    with path.open(encoding="utf-8") as file:
        sample = file.read(TEXT_SAMPLE_CHARACTER_COUNT).lower()
    has_label_header = any({"id", "label"}.issubset(re.findall(r"\w+", line)) for line in sample.splitlines())
    return "\0" not in sample and not has_label_header
