"""Output tables, and the serialized Dataset stored with a run."""

import csv

import numpy as np
import pandas as pd
import pytest

from core import files
from core.datasets.loader import load
from core.errors import InputError
from core.inspection.dataset_report import build_dataset_report
from core.io.writers import write_table
from core.storage.dataset_codec import deserialize_dataset, serialize_dataset

PLAIN_CELLS = ["-1", "+2.5", "-1e3", "007", "NA", "-", "a=b", "Zoë"]
FORMULA_CELLS = ["=1+1", "+A1", "-A1", "-1+1", "@SUM(A1)", " =1", "\t1", "＝1"]


def read_rows(path, delimiter=","):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file, delimiter=delimiter))


@pytest.mark.parametrize(("name", "delimiter"), [("out.csv", ","), ("out.TSV", "\t")])
def test_formulas_are_escaped_and_plain_cells_are_unchanged(tmp_path, name, delimiter):
    special_cells = ['a,"b"\nc', "a;=1"]
    frame = pd.DataFrame(
        {"id": PLAIN_CELLS + special_cells + FORMULA_CELLS, "=class": pd.Categorical(["=x", None] * 9), "-1": -0.5}
    )
    header, *rows = read_rows(write_table(frame, tmp_path / name), delimiter)
    assert header == ["id", "'=class", "-1"]
    assert [row[0] for row in rows] == PLAIN_CELLS + special_cells + [f"'{formula}" for formula in FORMULA_CELLS]
    assert [row[1:] for row in rows[:2]] == [["'=x", "-0.5"], ["", "-0.5"]]


def test_plain_cells_are_not_quoted(tmp_path):
    frame = pd.DataFrame({"id": ["a", "-1"], "confidence": np.float32([0.1, np.nan])})
    assert write_table(frame, tmp_path / "out.csv").read_text() == "id,confidence\na,0.1\n-1,\n"


def test_parquet_keeps_every_value(tmp_path):
    frame = pd.DataFrame({"id": PLAIN_CELLS + FORMULA_CELLS, "p": np.linspace(0, 1, 16)})
    pd.testing.assert_frame_equal(pd.read_parquet(write_table(frame, tmp_path / "out.parquet")), frame)


def test_inputs_are_never_overwritten(write_file, tmp_path):
    edges = write_file("edges.csv", "a,b\nb,c\n")
    (tmp_path / "link.csv").symlink_to(edges)
    for name, message in (
        ("edges.csv", "input"),
        ("link.csv", "input"),
        ("out.doc", "format"),
        ("no/o.csv", "not exist"),
    ):
        with pytest.raises(InputError, match=message):
            write_table(pd.DataFrame({"id": ["x"]}), tmp_path / name, load(edges).provenance.files)
    assert edges.read_text() == "a,b\nb,c\n"


def make_mixed_dataset():
    columns = {"name": list("PQR"), "age": [1, None, 3], "city": ["x", None, "x"], "split": ["train", "test", None]}
    nodes = pd.DataFrame(columns | {"class": list("uvu")}, list("abc"))
    return load([("a", "b"), ("b", "c")], nodes=nodes, features={"a": [3], "b": []})


@pytest.mark.parametrize(
    "make_dataset", [make_mixed_dataset, lambda: load("circles-graph", size=30), lambda: load("payments", size=30)]
)
def test_a_stored_dataset_round_trips(make_dataset):
    data = make_dataset()
    restored = deserialize_dataset(serialize_dataset(data))
    assert (restored.fingerprint, build_dataset_report(restored), restored.provenance.source) == (
        data.fingerprint,
        build_dataset_report(data),
        data.provenance.source,
    )
    for name in ("names", "positions"):
        np.testing.assert_array_equal(getattr(restored, name), getattr(data, name))
    with pytest.raises(InputError, match="truncated"):
        deserialize_dataset(serialize_dataset(data)[:-5])


@pytest.mark.parametrize(
    ("file_name", "content"),
    [
        ("a.csv", b"id,label\n1,NA\n"),
        ("a.csv", b"id,label\n1,caf\xe9\n"),
        ("a.csv", b"id,label\n1,\n2,,b\n"),
        ("a.csv", b"ID;Label\n1;a\n"),
        ("a.csv", b"1,a\n2,b\n"),
        ("a.csv", b"node,class\n1,a\n"),
        ("a.csv", b"id,split,label,predicted,picked\n1,,a,b,chosen\n"),
        ("a.csv", b"source,target,score,label\n1,2,0.5,yes\n"),
        ("a.tsv", "id\tlabel\n1\ta\n".encode("utf-16")),
        ("a.txt", b"id label\n1 a\n"),
        ("a.xlsx", b"PK\x03\x04\x00\xff"),
        ("a.parquet", b"truncated"),
    ],
)
def test_a_file_that_could_hold_labels_is_not_replaced(tmp_path, file_name, content):
    (path := tmp_path / file_name).write_bytes(content)
    with pytest.raises(InputError, match="may hold labels"), files.write_user_file(path) as scratch:
        scratch.write_text("new")
    assert path.read_bytes() == content


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet"])
def test_generated_tables_are_replaced_until_labels_are_filled_in(tmp_path, suffix):
    predictions = pd.DataFrame({"id": ["1"], "split": "train", "label": "a", "predicted": "a"})
    suggestions = pd.DataFrame({"id": ["1"], "label": pd.array([None], "str"), "guess": "a"})
    for frame in (predictions, suggestions, suggestions.assign(label="a")):
        path = write_table(frame, tmp_path / f"output{suffix}")
    with pytest.raises(InputError, match="may hold labels"):
        write_table(suggestions, path)
