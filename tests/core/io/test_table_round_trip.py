"""Random tables written by pandas, pyarrow and openpyxl are read back equal."""

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import csv, parquet

import core
from core.io.parsing.table_files import read_table
from core.io.schema_builder import SchemaBuilder

TEXT_PIECES = ["word", "Zoë", "東京", " ", ",", ";", "\t", "|", '"', '""', "\n", "::", "'", "\\", "7", "#", "\u2028"]
ID_FORMATS = "n{}", "{:05d}", "9007199254740993{}", 'a "{}"', "x,{};y", "é {}"


def write_with_openpyxl(frame, path):
    workbook = openpyxl.Workbook()
    for row in [frame.columns, *frame.astype(object).where(frame.notna(), None).to_numpy()]:
        workbook.active.append(list(row))
    workbook.save(path)


def convert_to_arrow(frame):
    return pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()


WRITERS = {
    "pandas.csv": lambda frame, path: frame.to_csv(path, index=False),
    "quoted.csv": lambda frame, path: frame.to_csv(path, index=False, sep=";", quoting=1, lineterminator="\r\n"),
    "pandas.tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "pyarrow.csv": lambda frame, path: csv.write_csv(convert_to_arrow(frame), path),
    "pandas.parquet": lambda frame, path: frame.set_index(list(frame.columns[:2])).to_parquet(path),
    "pyarrow.parquet": lambda frame, path: parquet.write_table(convert_to_arrow(frame), path, row_group_size=7),
    "pandas.jsonl": lambda frame, path: frame.to_json(
        path, orient="records", lines=True, date_format="iso", force_ascii=False
    ),
    "pandas.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "openpyxl.xlsx": write_with_openpyxl,
}


def make_graph(seed):
    rng = np.random.default_rng(seed)
    node_count = rng.integers(25, 60)
    ids = [ID_FORMATS[seed % len(ID_FORMATS)].format(number) for number in rng.permutation(node_count)]
    nodes = pd.DataFrame(
        {
            "id": ids,
            "team": rng.choice(["amber", "teal, dark", 'say "hi"'], node_count),
            "height": pd.Series(rng.normal(0, 100, node_count).round(4)).mask(rng.random(node_count) < 0.2),
            "joined": pd.to_datetime(rng.integers(10**9, 15 * 10**8, node_count), unit="s"),
            "bio": [f"{rng.choice(['a', '"'])}{''.join(rng.choice(TEXT_PIECES, 8))}z" for _ in ids],
        }
    )
    edges = pd.DataFrame(rng.choice(ids, (3 * node_count, 2)), columns=["source", "target"])
    return nodes, edges.assign(weight=rng.integers(1, 99, len(edges)) / 4)


@pytest.mark.parametrize("file_name", WRITERS)
def test_random_graphs_round_trip(tmp_path, get_labels, file_name):
    for seed in range(len(ID_FORMATS)):
        nodes, edges = make_graph(seed)
        paths = tmp_path / f"nodes-{file_name}", tmp_path / f"edges-{file_name}"
        for frame, path in zip((nodes, edges), paths, strict=True):
            WRITERS[file_name](frame, path)
        data = core.load(paths[1], nodes=paths[0], label="team", text="bio")
        assert get_labels(data) == dict(zip(nodes["id"], nodes["team"], strict=True))
        pd.testing.assert_frame_equal(data.table, nodes[["height", "joined", "bio"]], check_dtype=False)
        edge_rows = zip(data.ids[data.edges.sources], data.ids[data.edges.targets], data.edges.weights, strict=True)
        assert list(edge_rows) == list(edges.itertuples(index=False, name=None))


@pytest.mark.parametrize("byte_count", [3, 8, 16])
def test_binary_ids_stay_distinct(tmp_path, byte_count):
    ids = [number.to_bytes(byte_count) for number in range(0, 2**16, 3)]
    pd.DataFrame({"source": ids, "target": np.roll(np.array(ids, object), 1)}).to_parquet(tmp_path / "edges.parquet")
    assert len(core.load(tmp_path / "edges.parquet")) == len(ids)


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
def test_nested_records_become_columns_and_long_integers_stay_exact(tmp_path, suffix):
    frame = pd.DataFrame({"user": [{"age": 3}, {"age": 4}], "code": pd.array([2**63 - 1, None], "Int64")})
    path = tmp_path / f"rows.{suffix}"
    if suffix == "parquet":
        frame.to_parquet(path)
    else:
        frame.astype(object).to_json(path, orient="records", lines=True)
    columns = read_table(path, SchemaBuilder(), "nodes").columns
    assert {name: cells.text.to_pylist() for name, cells in columns.items()} == {
        "user.age": ["3", "4"],
        "code": [str(2**63 - 1), None],
    }


@pytest.mark.parametrize(("line", "message"), [('{"id": ', "not valid JSON"), ("[1, 2]", "not a JSON object")])
def test_an_invalid_json_line_is_named(write_file, line, message):
    with pytest.raises(core.InputError, match=f"Line 3 of rows.jsonl is {message}"):
        core.load(write_file("rows.jsonl", ['{"id": 1, "x": 2}', "", line]))
