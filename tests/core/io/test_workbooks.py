"""Selection of a workbook's sheets, merged cells, and formulas without stored values."""

import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

import core
from core.data.schema import AmbiguousInputError, Schema
from core.datasets.loader import load_source

MEMBERS = [f"m{index:02d}" for index in range(40)]
TEAMS = {member: ("amber", "teal")[index // 20] for index, member in enumerate(MEMBERS)}
PAIRS = sorted((node, MEMBERS[(index + offset) % 40]) for index, node in enumerate(MEMBERS) for offset in (1, 7))
EDGES = pd.DataFrame(PAIRS, columns=["source", "target"])
NODES = pd.DataFrame({"id": MEMBERS, "team": TEAMS.values(), "hours": np.arange(40) % 9 + 0.5})
COVER = pd.DataFrame({"field": ["author", "version"], "value": ["field team", "3"]})


@pytest.fixture
def write_workbook(tmp_path):
    def write_sheets(**sheets):
        with pd.ExcelWriter(tmp_path / "study.xlsx", engine="openpyxl") as writer:
            for title, frame in sheets.items():
                frame.to_excel(writer, sheet_name=title, index=False)
        return tmp_path / "study.xlsx"

    return write_sheets


@pytest.mark.parametrize("is_node_file", [False, True])
@pytest.mark.parametrize(
    "sheets",
    [
        {"Edges": EDGES, "Nodes": NODES},
        {"Edges": EDGES.set_axis(["Vertex 1", "Vertex 2"], axis=1), "Vertices": NODES.rename(columns={"id": "Vertex"})},
        {"Pupils": NODES, "Friendships": EDGES},
        {
            "Sheet2": NODES[["id", "team"]].rename(columns={"id": "pupil"}),
            "Sheet3": EDGES.set_axis(["who", "whom"], axis=1),
        },
    ],
)
def test_edge_and_node_sheets_are_found(write_workbook, get_edge_pairs, get_labels, sheets, is_node_file):
    path = write_workbook(Cover=COVER, **sheets)
    data = core.load(path, label="team", **({"nodes": path} if is_node_file else {}))
    assert (get_edge_pairs(data), get_labels(data)) == (PAIRS, TEAMS)
    assert sum("Not used: 'Cover' (" in note for note in data.notes) == 1
    assert get_labels(load_source(data.provenance.source, previous_schema=data.reading)) == TEAMS


def test_integer_endpoints_are_found_by_the_key_of_the_node_sheet(write_workbook):
    edges = EDGES.map(lambda member: 100 + MEMBERS.index(member)).set_axis(["who", "whom"], axis=1)
    path = write_workbook(People=NODES.assign(id=range(100, 140)), Calls=edges.assign(minutes=np.arange(80) / 7))
    data = core.load(path, label="team")
    assert (len(data), len(data.edges)) == (40, 80)


def test_an_adjacency_matrix_is_joined_to_its_node_sheet(write_workbook, get_edge_pairs, get_labels):
    matrix = pd.crosstab(EDGES["source"], EDGES["target"]).reset_index()
    data = core.load(write_workbook(People=NODES, Advice=matrix), label="team")
    assert (get_edge_pairs(data), get_labels(data)) == (PAIRS, TEAMS)


def test_a_plain_table_is_not_joined_to_its_codebook(write_workbook, get_labels):
    codebook = pd.DataFrame({"team": ["amber", "teal"], "meaning": ["day shift", "night shift"]})
    data = core.load(write_workbook(Cover=COVER, Codes=codebook, Staff=NODES), label="team")
    assert data.edges is None and get_labels(data) == TEAMS


def test_several_edge_sheets_raise_a_question_that_sheet_answers(write_workbook):
    path = write_workbook(Friends=EDGES, Advice=EDGES[:50], Pupils=NODES)
    with pytest.raises(AmbiguousInputError, match=r"--sheet Friends.*--sheet Advice"):
        core.load(path)
    data = core.load(path, sheet="advice")
    assert (len(data.edges), data.target.name) == (50, "team")
    assert any("'Friends' (another edge list)" in note for note in data.notes)
    assert core.load(path, sheet="Advice", node_sheet="none").table is None
    with pytest.raises(core.InputError, match="Did you mean 'Advice'"):
        core.load(path, sheet="Advise")


def test_several_node_sheets_are_told_apart_by_label_or_node_sheet(write_workbook, write_file):
    path = write_workbook(Friends=EDGES, Spring=NODES, Autumn=NODES.rename(columns={"team": "club"}))
    for dataset, settings in (path, {}), (write_file("edges.csv", EDGES), {"nodes": path}):
        with pytest.raises(AmbiguousInputError, match="--node-sheet Autumn"):
            core.load(dataset, **settings)
        assert core.load(dataset, label="club", **settings).reading.get_value("node_sheet") == "Autumn"
        assert core.load(dataset, node_sheet="Spring", **settings).target.name == "team"


def test_a_stored_schema_without_a_sheet_reads_only_the_first_table(write_workbook):
    data = core.load(write_workbook(Friends=EDGES, Advice=EDGES[:50], Nodes=NODES), sheet="Friends", node_sheet="none")
    decisions = {name: value for name, value in data.reading.decisions.items() if "sheet" not in name}
    source = data.provenance.source.model_copy(update={"sheet": None, "node_sheet": None})
    stored = load_source(source, previous_schema=Schema(decisions, data.reading.columns))
    assert (len(stored.edges), stored.table) == (80, None)


def test_an_error_in_an_inferred_node_sheet_names_the_setting(write_workbook):
    path = write_workbook(Edges=EDGES, Vertices=pd.concat([NODES, NODES[:1].assign(hours=99)]))
    with pytest.raises(core.InputError, match=r"study\.xlsx\[Vertices\].*--node-sheet none"):
        core.load(path)


def test_sheet_is_rejected_for_a_csv_file(write_file):
    with pytest.raises(core.InputError, match="sheet does not apply"):
        core.load(write_file("edges.csv", EDGES), sheet="Edges")


def test_a_workbook_with_a_csv_suffix_is_read(write_workbook, get_edge_pairs):
    path = write_workbook(Sheet1=EDGES)
    assert get_edge_pairs(core.load(path.rename(path.with_suffix(".csv")))) == PAIRS


def test_merged_cells_apply_to_every_row_but_a_merged_title_is_no_header(write_workbook, get_labels):
    path = write_workbook(Sheet1=NODES)
    workbook = openpyxl.load_workbook(path)
    workbook.active.insert_rows(1)
    workbook.active["A1"] = "Staff list"
    for reference in ("A1:C1", "B3:B22", "B23:B42"):
        workbook.active.merge_cells(reference)
    workbook.save(path)
    assert get_labels(core.load(path, label="team")) == TEAMS


def store_formula_values(path, value):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content.replace(b"<v></v>", b"<v />").replace(b"<v />", b"<v>%d</v>" % value))


def test_a_column_of_formulas_needs_stored_values(write_workbook):
    path = write_workbook(Sheet1=NODES.assign(pay=[f"=C{row}*12" for row in range(2, 42)]))
    with pytest.raises(core.InputError, match="'pay' has 40 formulas with no stored value"):
        core.load(path, label="team")
    assert list(core.load(path, label="team", ignore="pay").table) == ["hours"]
    store_formula_values(path, 0)  # XlsxWriter's placeholder
    with pytest.raises(core.InputError, match="'pay' has 40 formulas"):
        core.load(path, label="team")


def test_a_few_formulas_without_values_are_missing_and_counted(write_workbook):
    path = write_workbook(Sheet1=NODES.assign(hours=["=1+6", *NODES["hours"][1:]]))
    data = core.load(path, label="team")
    assert data.table["hours"].isna().sum() == 1 and any("1 formula " in note for note in data.notes)
    store_formula_values(path, 7)
    assert core.load(path, label="team").table["hours"][0] == 7
