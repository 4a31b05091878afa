"""Edge lists are recognised, with their direction, signs and times."""

import numpy as np
import pandas as pd
import pytest

import core
from core.data.schema import AmbiguousInputError, Decision, Schema
from core.datasets.loader import load_source
from core.storage.dataset_codec import deserialize_dataset, serialize_dataset
from tests.support.reading_inputs import MEMBERS, make_dag_pairs, make_random_pairs, make_signed_graph


def get_column_pairs(frame, first, second):
    return sorted(zip(frame[first].astype(str), frame[second].astype(str), strict=True))


def test_headerless_airline_routes_are_an_edge_list(write_file, call_and_record, get_edge_pairs):
    r"""A routes file in which some airport numbers are \N gives an edge from each source to its destination."""
    airports = [first + second + "X" for first in "ABCDEF" for second in "KLMNO"]
    numbers = {airport: 3000 + index for index, airport in enumerate(airports)} | {"AKX": r"\N"}
    routes = pd.DataFrame(make_random_pairs(airports, 200), columns=["source", "destination"])
    routes.insert(0, "airline", ["QA", "QB", "QC", "QD"] * 50)
    routes.insert(1, "airline id", [510, 511, 512, 513] * 50)
    routes.insert(3, "source id", routes["source"].map(numbers))
    routes["destination id"] = routes["destination"].map(numbers)
    routes = routes.assign(codeshare=["Y", "", "", "", ""] * 40, stops=0, equipment=["320", "738", "E90", "320"] * 50)
    path = write_file("routes.dat", routes.to_csv(index=False, header=False))
    by_code = get_column_pairs(routes, "source", "destination")
    by_number = [pair for pair in get_column_pairs(routes, "source id", "destination id") if r"\N" not in pair]
    outcome = call_and_record(core.load, path)
    assert get_edge_pairs(outcome.value) in (by_code, by_number), repr(outcome.value)


def test_club_transfers_are_an_edge_list(write_file, call_and_record, get_edge_pairs):
    """A table with from_club and to_club, each also as a number, gives an edge between the two clubs of each row."""
    clubs = [f"{town} {letter}" for town in ("Ashby", "Corley", "Dunmow") for letter in "ABCDEFGH"]
    frame = pd.DataFrame(make_random_pairs(clubs, 150), columns=["from_club", "to_club"])
    frame.insert(0, "player", [f"Player {index}" for index in range(150)])
    for column in ("from_club", "to_club"):
        frame[f"{column}_id"] = 100 + frame[column].map(clubs.index)
    frame = frame.assign(fee=np.random.default_rng(0).random(150).round(2), season=[2021, 2022, 2023] * 50)
    expected = [get_column_pairs(frame, f"from_club{suffix}", f"to_club{suffix}") for suffix in ("", "_id")]
    outcome = call_and_record(core.load, write_file("transfers.csv", frame))
    assert get_edge_pairs(outcome.value) in expected, repr(outcome.value)


def test_protein_interactors_are_an_edge_list(write_file, call_and_record, get_edge_pairs):
    """A table with a gene id and a symbol for each of interactor A and B gives an edge between A and B in each row."""
    genes = pd.DataFrame(make_random_pairs(range(50), 150), columns=["Interactor A", "Interactor B"])
    frame = (genes + 5000).add_prefix("Gene ID ").join(("KIN" + genes.astype(str)).add_prefix("Symbol "))
    frame["Assay"] = ["two-hybrid", "pull-down", "crosslink"] * 50
    expected = [get_column_pairs(frame, *frame.columns[index : index + 2]) for index in (0, 2)]
    path = write_file("screen.tsv", frame.to_csv(sep="\t", index=False))
    outcome = call_and_record(core.load, path)
    assert get_edge_pairs(outcome.value) in expected, repr(outcome.value)


def test_case_and_infector_columns_are_an_edge_list(write_file, call_and_record, get_edge_pairs):
    """A table whose infector column refers to its case_id column gives an edge between them for each row."""
    rng = np.random.default_rng(0)
    pairs = [(f"C{case:03d}", f"C{rng.integers(case):03d}") for case in range(1, 121)]
    frame = pd.DataFrame(pairs, columns=["case_id", "infector"])
    frame = frame.assign(setting=["home", "work", "school"] * 40, delay=rng.integers(2, 12, 120))
    outcome = call_and_record(core.load, write_file("tracing.csv", frame))
    assert sorted(map(sorted, get_edge_pairs(outcome.value))) == sorted(map(sorted, pairs)), repr(outcome.value)


def test_citation_dag_is_directed(write_file, call_and_record):
    """An acyclic edge list with the columns paper and reference, and unordered ids, is read as directed."""
    ids = [f"W{number}" for number in np.random.default_rng(1).permutation(np.arange(1000, 1120))]
    pairs = [(ids[source], ids[target]) for source, target in make_dag_pairs(120)]
    frame = pd.DataFrame(pairs, columns=["paper", "reference"]).sample(frac=1, random_state=0)
    outcome = call_and_record(core.load, write_file("bibliography.csv", frame))
    assert outcome.value.edges.directed


def test_citation_dag_with_timestamps_is_directed(write_file, call_and_record):
    """An acyclic edge list with timestamps is read as directed, also if the ids increase with time."""
    frame = pd.DataFrame(make_dag_pairs(120), columns=["source", "target"])
    frame["date"] = pd.Timestamp("2015-01-01") + pd.to_timedelta(9 * frame["source"], unit="D")
    outcome = call_and_record(core.load, write_file("bibliography.csv", frame))
    assert outcome.value.edges.directed


def test_negative_weights_are_not_positive_edges(write_file, call_and_record):
    """If weights are 1 within factions and -1 between them, the default model has a test accuracy of 0.9 or more."""
    edges, nodes = make_signed_graph()
    files = write_file("stances.csv", edges), write_file("members.csv", nodes)
    outcome = call_and_record(core.train, files[0], nodes=files[1], label="faction")
    assert outcome.value.metrics["test"]["accuracy"] >= 0.9, outcome.messages


def test_a_stored_schema_without_signs_keeps_negative_edges(write_file):
    edges = make_signed_graph()[0]
    path = write_file("stances.txt", edges.to_csv(sep=" ", index=False, header=False))
    data = core.load(path)
    assert data.summary.edges == (edges["weight"] > 0).sum() and "signed" in data.notes[0]
    assert deserialize_dataset(serialize_dataset(data)).edges.select_positive().endpoints.shape == (
        data.summary.edges,
        2,
    )
    assert load_source(data.provenance.source, None, data.reading).fingerprint == data.fingerprint
    assert load_source(data.provenance.source, None, Schema({"weight": Decision(None)})).summary.edges == len(edges)


def test_a_sorted_list_is_directed_only_with_further_evidence():
    frame = pd.DataFrame(make_dag_pairs(120), columns=["source", "target"])
    assert core.load(frame.set_axis(["package", "dependency"], axis=1)).edges.directed
    assert not core.load(frame).edges.directed
    assert not core.load(frame.assign(time=np.random.default_rng(0).integers(1000, size=len(frame)))).edges.directed


@pytest.mark.parametrize("has_aliases", [True, False])
def test_an_id_column_is_not_the_weight(write_file, has_aliases):
    rows = [
        [
            "QA",
            17 + 900 * (index % 4),
            f"P{source}",
            *[500 + source] * has_aliases,
            f"P{target}",
            500 + target if has_aliases else index * 7 % 240,
        ]
        for index, (source, target) in enumerate(make_random_pairs(range(60), 240))
    ]
    path = write_file("ferries.dat", [",".join(map(str, row)) for row in rows])
    assert core.load(path, ends=f"3,{4 + has_aliases}").edges.weights is None


def test_a_name_is_not_paired_with_an_id(get_edge_pairs):
    pairs = make_random_pairs(range(40), 150)
    rows = [(MEMBERS[source], source + 100, target + 100, MEMBERS[target]) for source, target in pairs]
    edges = pd.DataFrame(rows, columns=["source_name", "source_id", "target_id", "target_name"])
    assert get_edge_pairs(core.load(edges)) == get_column_pairs(edges, "source_name", "target_name")
    nodes = pd.DataFrame({"id": range(100, 140), "team": ["amber", "teal"] * 20})
    assert get_edge_pairs(core.load(edges, nodes=nodes)) == get_column_pairs(edges, "source_id", "target_id")


def test_measurements_with_paired_names_are_not_endpoints():
    values = np.random.default_rng(0).integers(18, 60, (100, 5))
    assert core.load(pd.DataFrame(values, columns=["age_from", "age_to", "score_1", "score_2", "size"])).edges is None


def test_paired_names_beside_a_label_or_over_plain_numbers_raise_a_question():
    trips = pd.DataFrame(make_random_pairs(range(900), 300), columns=["from_zone", "to_zone"])
    trips = trips.assign(fare=np.arange(300) / 7, length=np.arange(300) / 9, payment=["card", "cash"] * 150)
    for frame in (trips, trips.assign(from_zone=MEMBERS[:30] * 10, to_zone=MEMBERS[:20] * 15, label=["a", "b"] * 150)):
        with pytest.raises(AmbiguousInputError, match="--ends from_zone,to_zone"):
            core.load(frame)


def test_a_few_bad_weights_are_missing_and_an_edge_counter_is_no_weight(write_file):
    frame = pd.DataFrame(make_random_pairs(MEMBERS, 100), columns=["source", "target"])
    data = core.load(frame.assign(weight=["oops", *range(2, 101)]))
    assert data.edges.weights.tolist() == list(range(1, 101)) and "1 edge without one" in data.notes[0]
    edges = core.load(write_file("edges.txt", frame.assign(n=range(100)).to_csv(index=False, header=False))).edges
    assert (len(edges), edges.weights, edges.times) == (100, None, None)


def test_a_reference_to_the_own_key_keeps_the_node_columns(write_file, get_edge_pairs, get_labels):
    staff = pd.DataFrame({"id": range(1, 61), "store_id": [1, 2, 3, 4, 5, 6] * 10, "team": ["amber", "teal"] * 30})
    assert core.load(staff.assign(child=[0, 1, 2, 3] * 15), label="team").edges is None
    staff["manager_id"] = (staff["id"] // 3).where(staff["id"] > 2)
    data = core.load(write_file("staff.csv", staff), label="team")
    assert get_edge_pairs(data) == sorted((str(node), str(node // 3)) for node in range(3, 61))
    assert (len(get_labels(data)), len(data), data.edges.directed) == (60, 60, True)
    assert load_source(data.provenance.source, None, data.reading).fingerprint == data.fingerprint
    assert core.load(staff[["id", "manager_id"]]).summary.edges == 58
    assert core.load(staff, like=data.reading).summary.edges == 58
    assert core.load(staff, label="team", form="rows").edges is None
    with pytest.raises(AmbiguousInputError, match=r"--ends id,manager_id.*--ends id,mentor_id"):
        core.load(staff.assign(mentor_id=staff["id"] // 2 + 1))


def test_neo4j_single_file_export(write_file, get_edge_pairs):
    pairs = make_random_pairs(range(40), 100)
    node_rows = [f"{index},:Member,{'red' if index < 20 else 'blue'},,," for index in range(41)]
    edge_rows = [f",,,{source},{target},MENTORS" for source, target in pairs]
    path = write_file("export.csv", ["_id,_labels,team,_start,_end,_type", *node_rows, *edge_rows])
    data = core.load(path, label="team")
    assert get_edge_pairs(data) == sorted((str(source), str(target)) for source, target in pairs)
    assert (len(data), data.summary.labelled, data.edges.directed) == (41, 41, True)
    assert load_source(data.provenance.source, None, data.reading).fingerprint == data.fingerprint


def test_an_incidence_matrix_is_recognised_by_the_node_table():
    matrix = pd.DataFrame(np.random.default_rng(0).integers(2, size=(10, 30)), MEMBERS[:10], MEMBERS[10:])
    data = core.load(matrix, nodes=pd.DataFrame({"id": MEMBERS}))
    np.testing.assert_array_equal(data.adjacency.toarray()[:10, 10:], matrix)


@pytest.mark.parametrize(
    ("time_format", "bad_cell", "has_header"),
    [
        ("date", "", True),
        ("date", "2023-13-45", True),
        ("unix", "oops", True),
        ("unix", "0", True),
        ("unix", "NA", False),
    ],
)
def test_a_few_bad_times_do_not_turn_time_off(write_file, time_format, bad_cell, has_header):
    seconds = 1_600_000_000 + 86400 * np.arange(100)
    times = pd.Series(seconds if time_format == "unix" else pd.to_datetime(seconds, unit="s")).astype("str")
    times[[10, 50]] = bad_cell
    frame = pd.DataFrame(make_random_pairs(MEMBERS, 100), columns=["source", "target"]).assign(time=times)
    data = core.load(write_file("messages.csv", frame.to_csv(index=False, header=has_header)))
    seconds[[10, 50]] -= 86400
    assert data.edges.dated and data.edges.times.tolist() == seconds.tolist()
    assert "2 edges without a time" in " ".join(data.notes)
