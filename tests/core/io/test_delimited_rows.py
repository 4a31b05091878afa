"""No row of delimited text is lost or merged with another."""

import numpy as np
import pandas as pd
import pytest

import core
from core.data.schema import AmbiguousInputError
from core.io.parsing.csv_body import MAX_LINE_BYTES
from core.io.parsing.table_files import read_table
from core.io.schema_builder import SchemaBuilder
from core.settings.source import Source

MEMBERS = [f"m{index:02d}" for index in range(40)]


def read_column(path, name, **settings):
    return read_table(path, SchemaBuilder(Source(**settings)), "edges")[name].text.to_pylist()


def make_remarks(overrides, row_count=40):
    return [overrides.get(index, f"regular order {index}") for index in range(row_count)]


def make_lines(remarks, delimiter):
    rows = [(f"m{index:02d}", remark, ("amber", "teal")[index % 2]) for index, remark in enumerate(remarks)]
    return [delimiter.join(row) for row in [("id", "remark", "team"), *rows]]


def make_ring_edges(ids):
    pairs = [(node, ids[(index + offset) % len(ids)]) for index, node in enumerate(ids) for offset in (1, 7)]
    return pd.DataFrame(pairs, columns=["source", "target"])


@pytest.mark.parametrize("delimiter", ["\t", "|", "::"])
@pytest.mark.parametrize(
    "overrides",
    [
        {5: '"urgent order', 14: 'screen of 27"'},
        {0: '"urgent order'},
        {399: '"urgent order'},
        {300: '"urgent', 301: '"late'},
        {7: '"Hello" she said', 9: '"a" or "b"'},
    ],
)
def test_stray_quotes_are_text(write_file, delimiter, overrides):
    remarks = make_remarks(overrides, 400)
    assert read_column(write_file("orders.txt", make_lines(remarks, delimiter)), "remark") == remarks


def test_a_stray_quote_before_a_quoted_cell_is_text(write_file):
    path = write_file("orders.csv", make_lines(make_remarks({5: '"urgent', 9: '"late, again"'}), ","))
    assert read_column(path, "remark") == make_remarks({5: '"urgent', 9: "late, again"})


def test_quotes_that_enclose_complete_csv_rows_raise_a_question(write_file):
    remarks = make_remarks({5: '"urgent order', 14: 'screen of 27"'})
    path = write_file("orders.csv", make_lines(remarks, ","))
    with pytest.raises(AmbiguousInputError, match=r"line 7 .* 10 lines.*--multiline-cells false"):
        core.load(path)
    assert read_column(path, "remark", multiline_cells=False) == remarks
    assert len(read_column(path, "remark", multiline_cells=True)) == 31


def test_an_unclosed_quote_in_a_middle_column_names_the_setting(write_file):
    with pytest.raises(core.InputError, match=r"quote in row 7.*--multiline-cells false"):
        core.load(write_file("orders.csv", make_lines(make_remarks({5: '"urgent'}), ",")))


def test_a_quote_in_a_comment_merges_no_rows(write_file):
    lines = make_lines(make_remarks({20: 'screen of 27"'}), ",")
    assert read_column(write_file("orders.csv", [*lines[:9], '# see,"notes', *lines[9:]]), "id") == MEMBERS


def test_a_two_line_cell_with_a_comma_is_one_cell(write_file):
    path = write_file("letters.csv", 'id,text\n1,"Hello\nworld, again"\n2,Bye\n')
    assert read_column(path, "text") == ["Hello\nworld, again", "Bye"]


@pytest.mark.parametrize("row_index", [0, 20])
@pytest.mark.parametrize("delimiter", [",", ", "])
@pytest.mark.parametrize("text", ["long, survey text " * 9000, "a line, of text\n" * 9000], ids=["one line", "many"])
def test_a_long_cell_keeps_the_header_and_all_rows(write_file, row_index, delimiter, text):
    path = write_file("reports.csv", make_lines(make_remarks({row_index: f'"{text}"'}), delimiter))
    assert read_column(path, "remark") == make_remarks({row_index: text.strip()})


@pytest.mark.parametrize("row_index", [0, 250])
def test_the_line_limit_is_exact(write_file, row_index):
    remarks = make_remarks({row_index: ""}, 300)
    remarks[row_index] = "x" * (MAX_LINE_BYTES - len(make_lines(remarks, ",")[row_index + 1]))
    assert read_column(write_file("long.csv", make_lines(remarks, ",")), "remark") == remarks
    remarks[row_index] += "x"
    with pytest.raises(core.InputError, match=f"Line {row_index + 2} of long.csv is longer than the limit of 4 MB"):
        core.load(write_file("long.csv", make_lines(remarks, ",")))


def test_a_cell_of_short_lines_may_exceed_the_line_limit(write_file):
    text = ("x" * 9999 + "\n") * 1000
    path = write_file("long.csv", make_lines(make_remarks({250: f'"{text}"'}, 300), ","))
    assert read_column(path, "remark")[250] == text.strip()


def make_integer_rows(ids):
    values = np.random.default_rng(0).integers(0, 5, (len(ids), 4))
    return [",".join(map(str, [node, *row])) for node, row in zip(ids, values, strict=True)]


@pytest.mark.parametrize("first_id", [0, 1])
def test_a_first_row_of_consecutive_integers_is_data_if_node_0_has_no_other_row(write_file, first_id):
    edges = write_file("edges.csv", make_ring_edges(range(first_id, 40)))
    data = core.load(edges, nodes=write_file("nodes.csv", ["0,1,2,3,4", *make_integer_rows(range(1, 40))]))
    assert list(data.ids) == list(map(str, range(first_id, 40))) and not data.table.isna().any(axis=None)


def test_a_plain_table_with_a_first_row_of_consecutive_integers_raises_a_question(write_file):
    path = write_file("rows.csv", ["0,1,2,3,4", *make_integer_rows(range(1, 40))])
    with pytest.raises(AmbiguousInputError, match="--header false"):
        core.load(path, form="rows")
    assert [len(core.load(path, form="rows", header=header)) for header in (False, True)] == [40, 39]


@pytest.mark.parametrize("settings", [{}, {"delimiter": "::"}])
def test_double_colons_delimit_ratings(write_file, get_edge_pairs, settings):
    rows = [
        (str(10 + index % 30), str(10 + index % 17), str(1 + index % 5), str(10**9 + index)) for index in range(120)
    ]
    data = core.load(write_file("ratings.dat", list(map("::".join, rows))), **settings)
    assert get_edge_pairs(data) == sorted(row[:2] for row in rows)
    assert data.edges.times.tolist() == [int(row[3]) for row in rows]


@pytest.mark.parametrize("delimiter", [",", " "])
def test_double_colons_inside_ids_are_not_a_delimiter(write_file, delimiter):
    edges = make_ring_edges([f"std::{member}" for member in MEMBERS])
    assert len(core.load(write_file("calls.txt", edges.to_csv(sep=delimiter, index=False, header=False)))) == 40


def test_a_quoted_cell_may_contain_the_double_colon_delimiter(write_file):
    path = write_file("films.dat", ["id::title", '1::"Alien:: 3"', "2::Heat"])
    assert read_column(path, "title") == ["Alien:: 3", "Heat"]


@pytest.mark.parametrize(
    "lines",
    [
        ["app db http", "db", "log", "tls", "http log", "fmt"],
        ["app: db, http", "db:", "log:", "tls:", "http: log", "fmt:"],
        ["app -> db, http", "http -> log", "tls", "fmt"],
    ],
)
def test_adjacency_list_separators(write_file, get_edge_pairs, lines):
    data = core.load(write_file("imports.txt", lines), form="adjacency-list")
    assert (get_edge_pairs(data), len(data)) == ([("app", "db"), ("app", "http"), ("http", "log")], 6)


@pytest.mark.parametrize(("file_name", "separator"), [("graph.adjlist", " "), ("graph.sif", " knows ")])
def test_a_null_neighbor_in_an_adjacency_list_is_not_a_node(tmp_path, file_name, separator):
    path = tmp_path / file_name
    path.write_text("".join(f"n{index}{separator}n{(index + 1) % 12} \\N\n" for index in range(12)))
    data = core.load(path)
    assert sorted(data.ids) == sorted(f"n{index}" for index in range(12))
    assert {
        (data.ids[source], data.ids[target])
        for source, target in zip(data.edges.sources, data.edges.targets, strict=True)
    } == {(f"n{index}", f"n{(index + 1) % 12}") for index in range(12)}
    assert any("Skipped 12 edges" in note for note in data.notes)
