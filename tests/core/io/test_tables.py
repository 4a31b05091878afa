"""Tables in the dialects that spreadsheets and other tools produce."""

import gzip
import io
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from core.data import limits
from core.datasets.loader import load
from core.errors import InputError
from core.io.parsing.table_files import read_table
from core.io.schema.formats import detect_number_format
from core.io.schema_builder import SchemaBuilder
from core.io.tables.cells import STRING_TYPE, Cells
from core.io.tables.numbers import parse_numbers

CLEAN_CSV = """id,team,pay,city
007,red,1200.5,Oslo
7,blue,900.25,Rome
NA,red,3100,Rome
-1,,,Oslo
Zoë Ng,blue,15.75,Oslo
"""
SEMICOLON_CSV = CLEAN_CSV.replace(",", ";")
DIALECTS = {
    "bom and crlf": "\ufeff" + CLEAN_CSV.replace("\n", "\r\n"),
    "old mac": CLEAN_CSV.replace("\n", "\r"),
    "no final newline": CLEAN_CSV.rstrip(),
    "tabs": CLEAN_CSV.replace(",", "\t"),
    "decimal commas": SEMICOLON_CSV.replace(".", ","),
    "thousands points": SEMICOLON_CSV.replace(".", ",").replace("1200", "1.200").replace("3100", "3.100"),
    "thousands commas": CLEAN_CSV.replace("1200.5", '"1,200.5"').replace("3100", '"3,100"'),
    "currency": re.sub(r",(\d)", r",$\1", CLEAN_CSV),
    "sep line": "sep=;\n" + SEMICOLON_CSV,
    "title": "Staff list, spring\n\n" + CLEAN_CSV,
    "padded title": "Staff list,,,\nExported,2024-01-31,,\n,,,\n" + CLEAN_CSV,
    "comments": "# staff\n" + CLEAN_CSV.replace("NA,", "# on leave\nNA,"),
    "units row": CLEAN_CSV.replace("city\n", "city\n,,EUR,\n"),
    "blank rows": CLEAN_CSV.replace("\n7", "\n\n   \n,,,\n7") + "\n,,,\n",
    "stray spaces": CLEAN_CSV.replace(",", " , "),
    "spaces before quotes": CLEAN_CSV.replace(",", ", ").replace("Oslo", '"Oslo"'),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN_CSV),
    "trailing delimiter": CLEAN_CSV.replace("\n", ",\n"),
    "trailing delimiter below the header": CLEAN_CSV.replace("\n", ",\n").replace("city,", "city"),
    "letter case": CLEAN_CSV.replace("id,team", "ID,Team").replace("NA,red", "NA,red.").replace("75,Oslo", "75,oslo"),
    "missing spelt out": CLEAN_CSV.replace("-1,,,", "-1,NA,#N/A,"),
    "totals": CLEAN_CSV + "Total,,5216.5,\n",
    "header repeated": CLEAN_CSV.replace("NA,", "id,team,pay,city\nNA,"),
    "gzipped": gzip.compress(CLEAN_CSV.encode()),
}


def assert_matches_clean_table(data):
    assert list(data.ids) == ["007", "7", "NA", "-1", "Zoë Ng"]
    assert (data.classes, data.target.values.tolist()) == (("blue", "red"), [1, 0, 1, -1, 0])
    np.testing.assert_array_equal(data.table["pay"], [1200.5, 900.25, 3100, np.nan, 15.75])
    assert data.table["city"].tolist() == ["Oslo", "Rome", "Rome", "Oslo", "Oslo"]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_gives_the_clean_result(write_file, dialect):
    assert_matches_clean_table(load(write_file("people.csv", DIALECTS[dialect]), label="team"))


def test_parquet_and_workbooks_give_the_clean_result(tmp_path):
    frame = pd.read_csv(io.StringIO(CLEAN_CSV), dtype={"id": str}, keep_default_na=False, na_values=[""])
    frame.set_index("id").to_parquet(tmp_path / "people.parquet")
    assert_matches_clean_table(load(tmp_path / "people.parquet", label="team"))
    with pd.ExcelWriter(tmp_path / "people.XLSX", engine="openpyxl") as workbook:
        pd.DataFrame({"Read me": ["Staff list"]}).to_excel(workbook, sheet_name="cover", index=False)
        frame.to_excel(workbook, sheet_name="staff", index=False, startrow=2, startcol=1)
    assert_matches_clean_table(load(tmp_path / "people.XLSX", label="team"))


def test_one_workbook_may_hold_edges_and_nodes(tmp_path, get_edges, get_labels):
    workbook = openpyxl.Workbook()
    for title, rows in ("Nodes", [("id", "class"), (1, "x"), (2, "y"), (3, "x")]), ("Edges", [(1, 2), (2, 3.0)]):
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(tmp_path / "all.xlsx")
    data = load(tmp_path / "all.xlsx", nodes=tmp_path / "all.xlsx")
    assert (list(get_edges(data)), get_labels(data)) == ([("1", "2"), ("2", "3")], {"1": "x", "2": "y", "3": "x"})


@pytest.mark.parametrize(
    ("text", "columns", "row_count"),
    [
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", ["column 1", "column 2", "column 3"], 2),
        ("length,kind\n5.1,a\n4.9,b\n", ["length", "kind"], 2),
        (",0,1\n0,0.5,0.1\n1,0.2,0.3\n", ["index", "0", "1"], 2),
        ('"a" "b"\n"r1" 1 2\n"r2" 3 4\n', ["index", "a", "b"], 2),
        ("# a,b\n1,2\n3,4\n", ["a", "b"], 2),
        ("% sym unweighted\n% 2 3 3\n1 2\n2 3\n", ["column 1", "column 2"], 2),
        ("# Nodes: 3\n# FromNodeId\tToNodeId\n1\t2\n2\t3\n", ["FromNodeId", "ToNodeId"], 2),
        ("#ai,#ml\n#ml,#go\n", ["column 1", "column 2"], 2),
        ("age,age\n1,2\n", ["age", "age (2)"], 1),
        ('id,text\n1,"two\nlines"\n2,5" nail\n', ["id", "text"], 2),
    ],
)
def test_headers(write_file, text, columns, row_count):
    table = read_table(write_file("table.txt", text), SchemaBuilder(), "edges")
    assert (table.names, len(table)) == (columns, row_count)


@pytest.mark.parametrize(
    ("texts", "decimal_mark", "expected"),
    [
        (["1,5", "1.234"], None, [1.5, 1234]),
        (["1,234", "12"], None, [1234, 12]),
        (["1,234", "12"], "comma", [1.234, 12]),
        (["0.5", "1.234"], "comma", [0.5, 1.234]),
        (["1\u202f234,5", "−２"], None, [1234.5, -2]),
        (["3 kg", "4.5 kg", "n/a"], None, [3, 4.5, np.nan]),
        (["3 kg", "4kg", "500 g"], None, [3, 4, 0.5]),
        (["-$5", "$1,200.50"], None, [-5, 1200.5]),
    ],
)
def test_numbers(texts, decimal_mark, expected):
    column = Cells(pa.chunked_array([texts], STRING_TYPE), decimal_mark)
    values, is_non_numeric = parse_numbers(column, *detect_number_format(column))
    np.testing.assert_array_equal(values, expected)
    assert not is_non_numeric.any()


def test_incompatible_units_and_non_latin_digits_are_not_numbers():
    assert parse_numbers(Cells.from_values(pd.Series(["٣", "4 cm", "€4", "3 kg"])), "kg")[1].tolist() == [
        True,
        True,
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "\ufeff\n", "no rows"),
        ("a.csv", "id,team\n", "header but no rows"),
        ("a.csv", np.random.default_rng(0).bytes(500), "binary"),
        ("a.csv", bytes(500), "binary"),
        ("a.csv", CLEAN_CSV.encode("utf-16"), "UTF-8"),
        ("a.csv", b"a,b\n" + b"1,2\n" * 500 + "é,1\n".encode("latin1"), "UTF-8"),
        ("a.csv", CLEAN_CSV[:-12], "Row 6 of a.csv has 2 cells where the others have 4.*truncated"),
        ("a.csv", CLEAN_CSV.replace("\n7", "\n\n \n7").replace("3100", "3,100"), "Row 6 of a.csv has 5 cells"),
        ("a.csv", CLEAN_CSV.replace("25,Rome", '25,"Rome'), "quote in row 3"),
        ("a.csv", "source,target\n1,2,3\n2,3,4\n3,4,5\n", "Row 1 of a.csv has 2 cells"),
        ("a.csv", "<!DOCTYPE html>\n<html>", "HTML"),
        ("a.csv", "one\ntwo\n", "only one column"),
        ("a.json", '{"a": [1, 2]}', "JSON"),
        ("a.csv.gz", gzip.compress(CLEAN_CSV.encode())[:-12], "truncated"),
        *[
            (f"a.{suffix}", content, message)
            for suffix in ("parquet", "xlsx", "npz", "zip", "gml", "graphml", "gexf")
            for content, message in ((b"", "is empty|0 bytes"), (b"neither", "^(?!.*(damage|truncated))"))
        ],
        *[(f"a.{suffix}", b"PK\x03\x04 and no more", "truncated") for suffix in ("xlsx", "npz", "zip")],
        ("a.gml", "graph [ node [ id 1 ]", "truncated"),
        ("a.graphml", "<graphml><graph><node id=", "truncated"),
        ("a.csv", "a,b,c\n1,2,3\n1,2\n1,2,3\n", "Row 3(?!.*truncated)"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) and value.isascii() else "",
)
def test_bad_files_name_the_cause(write_file, name, content, message):
    with pytest.raises(InputError, match=message):
        load(write_file(name, content))


def test_missing_files_and_directories(write_file, tmp_path):
    edges = write_file("edges.csv", "a,b\nb,c\n")
    with pytest.raises(InputError, match=r"Did you mean 'edges\.csv'"):
        load(tmp_path / "egdes.csv")
    with pytest.raises(InputError, match="is a directory") as raised:
        load(edges, nodes=tmp_path)
    assert raised.value.field == "nodes"
    with pytest.raises(InputError, match="size does not apply"):
        load(edges, size=100)


def test_a_file_above_the_memory_limit_is_rejected_before_decompression(write_file, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "get_max_array_bytes", lambda: 1_000_000)
    rows = b"1,2\n" * 300_000
    with zipfile.ZipFile(tmp_path / "big.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("edges.csv", rows)
    pd.DataFrame({"a": np.zeros(200_000)}).to_parquet(tmp_path / "big.parquet")
    paths = write_file("big.csv", rows), write_file("big.csv.gz", gzip.compress(rows)), *tmp_path.glob("big.[zp]*")
    assert len(paths) == 4
    for path in paths:
        with pytest.raises(InputError, match="limit on this machine"):
            load(path)
