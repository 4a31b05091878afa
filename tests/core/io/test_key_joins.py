"""Ids join across files in any spelling of one number, and never by accident."""

import re

import click
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import core
from core.data.node_lookup import find_row
from core.data.schema import Decision, Schema
from core.datasets.loader import load_source
from core.inference.node_ids import NodeIdResolver
from core.io.writers import write_table
from core.settings.source import Source
from tests.support.reading_inputs import MEMBERS, make_edge_frame, make_node_frame, make_ring_pairs
from tui.cli.options import add_setting_options


def test_blank_endpoint_skips_only_its_row(write_file, get_edge_pairs):
    """One row with an empty target is skipped with a note, and the other 80 edges are read."""
    rows = [f"{source},{target}" for source, target in make_ring_pairs(MEMBERS)]
    data = core.load(write_file("contacts.csv", ["source,target", *rows[:30], "m03,", *rows[30:]]))
    assert get_edge_pairs(data) == sorted(make_ring_pairs(MEMBERS))
    assert data.notes


def test_headerless_integer_node_table_joins_on_its_first_column(write_file, call_or_refuse, get_labels):
    """A headerless table of id, count and class is joined on the ids, although more of the counts equal a node's id."""
    rng = np.random.default_rng(0)
    ids = [*range(0, 185, 5), 200, 201, 202]  # The last three are isolated nodes.
    counts, classes = rng.choice(200, 40, replace=False), rng.integers(0, 3, 40)
    edges = write_file("contacts.csv", make_edge_frame(range(200)))
    nodes = write_file("members.txt", [" ".join(map(str, row)) for row in zip(ids, counts, classes, strict=True)])
    if outcome := call_or_refuse(core.load, edges, nodes=nodes, label="column 3", cause="id.column|column 1"):
        assert get_labels(outcome.value) == dict(zip(map(str, ids), map(str, classes), strict=True))


@pytest.mark.parametrize("marker", [r"\N", "-", "NULL", "NA", "nan", "None", "?"])
@pytest.mark.parametrize("ids", [MEMBERS, list(range(500, 540)), [f"{a}{b}n" for a in "bcdfg" for b in "aeiouyrl"]])
def test_a_null_marker_skips_its_row(write_file, get_edge_pairs, marker, ids):
    pairs = [(str(source), str(target)) for source, target in make_ring_pairs(ids)]
    rows = [*pairs, *((source, marker) for source, _ in pairs[:15])]
    path = write_file("contacts.csv", ["source,target", *map(",".join, rows)])
    data = core.load(path)
    assert get_edge_pairs(data) == sorted(pairs) and "Skipped 15 rows" in data.notes[0]
    assert marker in core.load(path, keep="target").ids


def test_a_marker_is_a_node_among_similar_ids_or_in_the_node_table():
    countries = ["NA", *(first + second for first in "BCD" for second in "EFGH")]
    assert sorted(core.load(make_edge_frame(countries)).ids) == sorted(countries)
    nodes = pd.DataFrame({"id": [*MEMBERS, "-"]})
    assert len(core.load(make_edge_frame(nodes["id"]), nodes=nodes).edges) == 82


@pytest.mark.parametrize(
    "spell", ["{:,}".format, "{:.1f}".format, "{:.18e}".format, lambda n: f"{n:,}".replace(",", ".")]
)
@pytest.mark.parametrize("respelled", ["source", "both ends", "id"])
def test_spellings_of_a_number_are_one_node(write_file, spell, respelled):
    numbers = list(range(970, 1030))
    edges, nodes = make_edge_frame(numbers), pd.DataFrame({"id": numbers, "team": ["amber", "teal"] * 30})
    for name in ("source", "target") if respelled == "both ends" else (respelled,):
        frame = nodes if name == "id" else edges
        frame[name] = frame[name].map(spell)
    data = core.load(write_file("contacts.csv", edges), nodes=write_file("members.csv", nodes), label="team")
    assert (len(data), data.summary.edges, data.summary.labelled) == (60, 120, 60)
    assert set(data.adjacency.sum(axis=1)) == {4}
    assert load_source(data.provenance.source, None, data.reading).fingerprint == data.fingerprint


def test_a_stored_schema_keeps_null_markers_and_spellings_as_nodes(write_file):
    frame = make_edge_frame([*range(990, 1010), r"\N"])
    frame["source"] = [f"{node:,}" if isinstance(node, int) else node for node in frame["source"]]
    source = Source(dataset=str(write_file("contacts.csv", frame)))
    assert len(load_source(source)) == 20
    assert len(load_source(source, None, Schema({"form": Decision("edges")}))) == 31


@pytest.mark.parametrize(
    "spell", ["{:.5E}".format, lambda number: float(number * 1000), lambda number: number * 1000 + 10**4]
)
def test_rounded_ids_are_refused(spell):
    edges = make_edge_frame([spell(1_234_560_000_000_000 + index * 2_000_000_000) for index in range(60)])
    with pytest.raises(core.InputError, match="rounded"):
        core.load(edges)
    assert len(core.load(edges, keep="source").edges) == 120


def test_escaped_ids_read_back(tmp_path, write_file):
    handles = [f"@{member}" if index % 2 else member for index, member in enumerate(MEMBERS)]
    edges, predictions = make_edge_frame(handles), tmp_path / "predictions.csv"
    result = core.train(edges, nodes=make_node_frame().assign(id=handles), label="team", model="majority")
    result.save_predictions(predictions)
    assert sorted(core.load(edges, nodes=predictions, label="label").ids) == sorted(handles)
    assert core.load(edges, answers=predictions).summary.labelled == 40
    assert find_row(result.data, "'@m03") == 3
    pairs = write_table(edges, tmp_path / "pairs.csv")
    assert NodeIdResolver(result.data, np.zeros(40)).resolve_pairs(pairs).tolist() == [
        list(pair) for pair in make_ring_pairs(range(40))
    ]


@pytest.mark.parametrize("key", ["firm_id", "firm"])
def test_a_panel_is_not_joined_on_its_row_index(tmp_path, key):
    rows = [(firm, year, 3.5 * firm + year % 7, "ab"[firm % 2]) for firm in range(40) for year in (2021, 2022, 2023)]
    pd.DataFrame(rows, columns=[key, "year", "revenue", "sector"]).to_csv(tmp_path / "firms.csv")
    with pytest.raises(core.InputError, match=f"same id.*'{key}'"):
        core.load(make_edge_frame(range(40)), nodes=tmp_path / "firms.csv", label="sector")


def test_a_repeated_option_discards_nothing():
    @add_setting_options(Source)
    @click.command()
    def command(**settings):
        click.echo(settings["ignore"])

    assert CliRunner().invoke(command, ["--ignore", "a", "--ignore", "b,c"]).output == "a,b,c\n"
    result = CliRunner().invoke(command, ["--nodes", "first.csv", "--nodes", "second.csv"])
    assert result.exit_code == 2 and "--features" in result.output


@pytest.mark.parametrize("seed", range(5))
def test_every_row_and_column_is_used_or_reported(write_file, seed):
    rng = np.random.default_rng(seed)
    edges = make_edge_frame(MEMBERS).assign(weight=rng.integers(4, size=80), note="x", length=rng.random(80))
    edges["target"] = edges["target"].mask(rng.random(80) < 0.1, rng.choice(["", r"\N", "NULL"], 80))
    nodes = make_node_frame(empty=None, height=rng.random(40)).iloc[[*range(40), *rng.choice(40, 3)]]
    data = core.load(write_file("contacts.csv", edges), nodes=write_file("members.csv", nodes))
    unused_counts = re.findall(r"(?:Skipped|Dropped) (\d+)", " ".join(data.notes))
    assert len(data.edges) + len(data) + sum(map(int, unused_counts)) == len(edges) + len(nodes)
    assert sorted(column.name for column in data.reading.columns) == sorted([*edges, *nodes])
    assert all(column.reason for column in data.reading.columns if column.role == "left out")
