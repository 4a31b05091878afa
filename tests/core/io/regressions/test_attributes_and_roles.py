"""Regression tests: attributes are read or reported, and columns get the right roles."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import io as scipy_io
from scipy import sparse

import core
from tests.support.reading_inputs import (
    MEMBERS,
    TEAMS,
    make_edge_frame,
    make_node_frame,
    make_ring_pairs,
    make_signed_graph,
)


@pytest.fixture
def edge_file(write_file):
    return write_file("contacts.csv", make_edge_frame(MEMBERS))


def test_gexf_interval_times_are_read_or_reported(write_file, call_and_record):
    """The GEXF 1.3 `intervals` attribute gives the edges their times, or a note says that it was not read."""
    nodes = "".join(f'<node id="{member}"/>' for member in MEMBERS)
    edges = "".join(
        (
            f'<edge source="{source}" target="{target}" intervals="&lt;[{2000 + index % 9}.0, 2015.0]&gt;"/>'
            for index, (source, target) in enumerate(make_ring_pairs(MEMBERS))
        )
    )
    graph = f'<graph mode="dynamic" timerepresentation="interval"><nodes>{nodes}</nodes><edges>{edges}</edges></graph>'
    path = write_file(
        "graph.gexf", f'<?xml version="1.0"?><gexf xmlns="http://gexf.net/1.3" version="1.3">{graph}</gexf>'
    )
    outcome = call_and_record(core.load, path)
    assert outcome.value.edges.times is not None or outcome.has_message("interval|time"), outcome.messages


def test_extra_matlab_variables_are_read_or_reported(tmp_path, call_and_record):
    """A second adjacency matrix beside `A` in a .mat file adds its edges, or a note names the variable."""
    variables = {"A": sparse.eye_array(40, k=1, format="csc"), "coauthor": sparse.eye_array(40, k=5, format="csc")}
    scipy_io.savemat(tmp_path / "graph.mat", variables)
    outcome = call_and_record(core.load, tmp_path / "graph.mat")
    assert len(outcome.value.edges) == 39 + 35 or outcome.has_message("coauthor"), outcome.messages


def test_extra_pajek_sections_are_read_or_reported(write_file, call_and_record, get_column_roles):
    """A *Cluster section of a Pajek project becomes a column, or a note names the section."""
    vertices = [f'{index + 1} "{member}"' for index, member in enumerate(MEMBERS)]
    arcs = [f"{source} {target}" for source, target in make_ring_pairs(range(1, 41))]
    lines = ["*Network staff", "*Vertices 40", *vertices, "*Arcs", *arcs, "*Cluster founders", "1", "4", "9"]
    outcome = call_and_record(core.load, write_file("graph.paj", lines))
    is_column = "founders" in get_column_roles(outcome.value)
    assert is_column or outcome.has_message("cluster|founders"), outcome.messages


def test_nested_gml_attributes_are_read_or_reported(tmp_path, call_and_record, get_column_roles):
    """The nested GML attribute `profile [ tenure ... ]` becomes a column, or a note names it."""
    graph = nx.Graph(make_ring_pairs(MEMBERS))
    nx.set_node_attributes(
        graph, {member: {"tenure": index % 11 + 0.5} for index, member in enumerate(graph)}, "profile"
    )
    nx.write_gml(graph, tmp_path / "graph.gml")
    outcome = call_and_record(core.load, tmp_path / "graph.gml")
    is_column = any("tenure" in name for name in get_column_roles(outcome.value))
    assert is_column or outcome.has_message("profile|tenure"), outcome.messages


def test_node_attributes_named_r_g_b_are_features(tmp_path, get_column_roles):
    """Real-valued node attributes r, g and b in a file without layout attributes are numeric features."""
    graph, rng = nx.Graph(make_ring_pairs(MEMBERS)), np.random.default_rng(0)
    for member in MEMBERS:
        graph.nodes[member].update(team=TEAMS[member], **dict(zip("rgb", rng.normal(17, 2, 3).tolist(), strict=True)))
    nx.write_graphml(graph, tmp_path / "graph.graphml")
    roles = get_column_roles(core.load(tmp_path / "graph.graphml", label="team"))
    assert [roles.get(name) for name in "rgb"] == ["numeric"] * 3


def test_negative_weights_in_a_headerless_edge_list_are_reported(write_file, call_and_record):
    """Negative values in the third column of a headerless edge list are reported, as they are under a header."""
    path = write_file("stances.txt", make_signed_graph()[0].to_csv(sep=" ", index=False, header=False))
    outcome = call_and_record(core.load, path)
    assert outcome.has_message("negative|signed"), outcome.messages


def test_two_digit_birth_years_are_not_in_the_future(write_file, call_and_record):
    """Birth dates from 03/21/50 to 03/21/89 are in 1950 to 1989, and none is in 2050 to 2069."""
    path = write_file("members.csv", make_node_frame(born=[f"03/21/{year}" for year in range(50, 90)]))
    outcome = call_and_record(core.load, path, label="team")
    assert outcome.value.table["born"].dt.year.tolist() == list(range(1950, 1990))


def test_categorical_column_with_name_suffix_is_a_feature(write_file, edge_file, get_column_roles):
    """The column department_name, with 3 distinct values in 40 rows, is a category and is not left out."""
    departments = np.random.default_rng(0).choice(["Sales", "Legal", "Research"], 40)
    nodes = write_file("members.csv", make_node_frame(department_name=departments))
    assert get_column_roles(core.load(edge_file, nodes=nodes, label="team"))["department_name"] == "category"


def test_bar_separated_genres_are_a_list(write_file, get_column_roles):
    """Cells such as Action|Comedy are a list of genres, also if each combination occurs in several rows."""
    rng, genres = np.random.default_rng(0), ["Action", "Comedy", "Drama", "Horror", "Musical", "Western"]
    cells = ["|".join(sorted(rng.choice(genres, rng.integers(1, 4), replace=False))) for _ in range(300)]
    frame = pd.DataFrame({"id": range(300), "genres": cells, "verdict": rng.choice(["hit", "miss"], 300)})
    assert get_column_roles(core.load(write_file("films.csv", frame), label="verdict"))["genres"] == "list"


def test_text_column_without_repeated_words_is_reported(write_file, call_and_record):
    """If no word of a text column occurs in two rows, so that it gives no feature, a note names the column."""
    rng = np.random.default_rng(0)
    texts = [" ".join("".join(rng.choice(list("bdfgklmnprst"), 8)) for _ in range(6)) for _ in MEMBERS]
    path = write_file("members.csv", make_node_frame(hours=rng.random(40), description=texts))
    outcome = call_and_record(core.train, path, label="team", model="logistic")
    assert outcome.has_message("description"), outcome.messages
