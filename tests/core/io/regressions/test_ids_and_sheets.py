"""Regression tests: ids are joined correctly, and a workbook's sheets and cells are read."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

import core
from tests.support.reading_inputs import MEMBERS, TEAMS, make_edge_frame, make_node_frame, make_ring_pairs


def write_workbook(path, sheets):
    with pd.ExcelWriter(path) as writer:
        for title, frame in sheets.items():
            frame.to_excel(writer, sheet_name=title, index=False)
    return path


@pytest.fixture
def edge_file(write_file):
    return write_file("contacts.csv", make_edge_frame(MEMBERS))


def test_ids_with_thousands_separators_join_the_node_table(write_file, call_and_record):
    """The id `1,004` in the edge list and `1004` in the node table are one node: there are 60 nodes, not 90."""
    numbers = list(range(970, 1030))
    edges = write_file("contacts.csv", make_edge_frame([f"{number:,}" for number in numbers]))
    nodes = write_file("members.csv", pd.DataFrame({"id": numbers, "team": ["amber", "teal"] * 30}))
    outcome = call_and_record(core.load, edges, nodes=nodes)
    assert len(outcome.value.ids) == 60


def test_ids_with_thousands_separators_in_one_endpoint_column_match(write_file, call_and_record):
    """The source `1,004` and the target `1004` are one node, or a note reports the two spellings."""
    frame = make_edge_frame(list(range(970, 1030)))
    frame["source"] = frame["source"].map("{:,}".format)
    cause = "thousand|separator|1,0\\d\\d"
    outcome = call_and_record(core.load, write_file("contacts.csv", frame))
    assert len(outcome.value.ids) == 60 or outcome.has_message(cause), outcome.messages


def test_ids_rounded_to_scientific_notation_are_reported(write_file, call_or_refuse):
    """Ids such as 1.23457E+15, which merge 60 accounts into 13, cause a note or an InputError about the rounding."""
    ids = [f"{1_234_560_000_000_000 + index * 2_000_000_000:.5E}" for index in range(60)]
    cause = r"E\+15|rounded|scientific|exponent|excel|spreadsheet"
    if outcome := call_or_refuse(core.load, write_file("contacts.csv", make_edge_frame(ids)), cause=cause):
        assert outcome.has_message(cause), outcome.messages


def test_headerless_integer_node_table_keeps_its_first_row(write_file, call_and_record):
    """The first row `0,1,2,3,4` of a headerless node table is node 0, which no other row describes."""
    values = np.random.default_rng(0).integers(0, 5, (40, 4))
    values[0] = (1, 2, 3, 4)
    edges = write_file("contacts.csv", make_edge_frame(range(40)))
    nodes = write_file("members.csv", [",".join(map(str, [node, *row])) for node, row in enumerate(values)])
    outcome = call_and_record(core.load, edges, nodes=nodes)
    data = outcome.value
    assert data.table.iloc[data.ids.get_loc("0")].tolist() == [1, 2, 3, 4]


def test_binary_parquet_ids_stay_distinct(tmp_path):
    """Parquet ids of type binary that are not valid UTF-8 stay distinct: 300 ids give 300 nodes."""
    make_edge_frame([number.to_bytes(8) for number in range(1000, 1300)]).to_parquet(tmp_path / "contacts.parquet")
    assert len(core.load(tmp_path / "contacts.parquet").ids) == 300


def test_predictions_csv_joins_back_as_a_node_table(tmp_path, write_file):
    """Ids such as `@m03`, which the predictions CSV escapes, match the graph's ids when that file is `nodes`."""
    handles = [f"@{member}" if index % 2 else member for index, member in enumerate(MEMBERS)]
    edges = write_file("contacts.csv", make_edge_frame(handles))
    nodes = write_file("members.csv", make_node_frame().assign(id=handles))
    core.train(edges, nodes=nodes, label="team", model="majority").save_predictions(tmp_path / "predictions.csv")
    assert sorted(core.load(edges, nodes=tmp_path / "predictions.csv", label="label").ids) == sorted(handles)


def test_panel_node_table_is_not_joined_on_its_row_index(tmp_path, write_file, call_or_refuse, get_labels):
    """A node table with three rows per firm_id is joined on firm_id or refused, and never joined on its row index."""
    sectors = {firm: ("energy", "retail")[firm % 2] for firm in range(40)}
    rows = [(firm, year, 3.5 * firm + year % 7, sectors[firm]) for firm in sectors for year in (2021, 2022, 2023)]
    pd.DataFrame(rows, columns=["firm_id", "year", "revenue", "sector"]).to_csv(tmp_path / "firms.csv")
    edges = write_file("supply.csv", make_edge_frame(range(40)))
    if outcome := call_or_refuse(core.load, edges, nodes=tmp_path / "firms.csv", label="sector", cause="firm_id"):
        assert get_labels(outcome.value) == {str(firm): sector for firm, sector in sectors.items()}


def test_workbook_with_edge_and_node_sheets_is_read(tmp_path, get_edge_pairs, get_labels):
    """A workbook with sheets named Edges and Nodes after a cover sheet gives the graph and its labels."""
    cover = pd.DataFrame({"field": ["author", "version"], "value": ["field team", "3"]})
    sheets = {"Cover": cover, "Edges": make_edge_frame(MEMBERS), "Nodes": make_node_frame()}
    data = core.load(write_workbook(tmp_path / "study.xlsx", sheets), label="team")
    assert get_edge_pairs(data) == sorted(make_ring_pairs(MEMBERS))
    assert get_labels(data) == TEAMS


def test_workbook_sheets_are_found_by_content(tmp_path, call_and_record, get_edge_pairs, get_labels):
    """If the edges and the nodes are on sheets with other names after a cover sheet, those two sheets are read."""
    cover = pd.DataFrame({"field": ["author", "version"], "value": ["field team", "3"]})
    sheets = {"Cover": cover, "Friendships": make_edge_frame(MEMBERS), "Pupils": make_node_frame()}
    path = write_workbook(tmp_path / "study.xlsx", sheets)
    outcome = call_and_record(core.load, path, nodes=path, label="team")
    assert get_edge_pairs(outcome.value) == sorted(make_ring_pairs(MEMBERS))
    assert get_labels(outcome.value) == TEAMS


def test_workbook_with_csv_suffix_is_identified(tmp_path, call_and_record, get_edge_pairs):
    """An xlsx file named .csv is read as a workbook, or the InputError says that it is one."""
    path = write_workbook(tmp_path / "contacts.xlsx", {"Sheet1": make_edge_frame(MEMBERS)})
    outcome = call_and_record(core.load, path.rename(path.with_suffix(".csv")))
    assert get_edge_pairs(outcome.value) == sorted(make_ring_pairs(MEMBERS))


def test_workbook_formulas_without_cached_values_are_reported(tmp_path, edge_file, call_or_refuse, get_column_roles):
    """A column of formulas without cached values is evaluated, or a note names the column or the formulas."""
    nodes = make_node_frame(hours=np.arange(40) % 9 + 0.5, pay=[f"=C{row}*12" for row in range(2, 42)])
    path, cause = write_workbook(tmp_path / "members.xlsx", {"nodes": nodes}), r"formula|\bpay\b"
    if outcome := call_or_refuse(core.load, edge_file, nodes=path, label="team", cause=cause):
        assert get_column_roles(outcome.value).get("pay") == "numeric" or outcome.has_message(cause), outcome.messages


def test_workbook_merged_cells_apply_to_every_row(tmp_path, edge_file, call_and_record, get_labels):
    """A label in a cell merged over 10 rows applies to all 10, or a note reports the merged cells."""
    path = write_workbook(tmp_path / "members.xlsx", {"nodes": make_node_frame(hours=np.arange(40) % 9 + 0.5)})
    workbook = openpyxl.load_workbook(path)
    for first_row in range(2, 42, 10):
        workbook.active.merge_cells(f"B{first_row}:B{first_row + 9}")
    workbook.save(path)
    outcome = call_and_record(core.load, edge_file, nodes=path, label="team")
    assert get_labels(outcome.value) == TEAMS or outcome.has_message("merged"), outcome.messages
