"""Multi-label targets read alike from every form, and single classes are not mistaken for them."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from core.data.schema import AmbiguousInputError
from core.datasets.loader import load, load_source
from core.errors import InputError

GENRES = ["folk", "jazz", "pop", "soul"]
IDS = [f"a{index}" for index in range(80)]
RNG = np.random.default_rng(0)
LABELS = {node: sorted(RNG.choice(GENRES, RNG.integers(1, 4), replace=False).tolist()) for node in IDS[:60]}
EDGES = pd.DataFrame({"source": IDS, "target": np.roll(IDS, 1)})
NODES = pd.DataFrame({"id": IDS, "length": RNG.random(80)})
INDICATORS = pd.DataFrame({genre: {node: int(genre in LABELS[node]) for node in LABELS} for genre in GENRES})


def get_label_lists(data):
    assert data.target.values.dtype == np.int8 and (data.target.values[~data.target.is_labelled] == -1).all()
    return {
        node: [name for name, value in zip(data.target.classes, row, strict=True) if value]
        for node, row in zip(data.ids, data.target.values, strict=True)
        if row[0] >= 0
    }


def make_list_table(format_labels, name="genres"):
    return NODES.assign(**{name: [format_labels(LABELS[node]) if node in LABELS else None for node in IDS]})


@pytest.mark.parametrize("format_labels", [";".join, "|".join, ", ".join, json.dumps, repr, list, tuple])
def test_lists_in_cells(format_labels):
    assert get_label_lists(load(EDGES, nodes=make_list_table(format_labels), label="genres")) == LABELS
    assert get_label_lists(load(make_list_table(format_labels, "labels"))) == LABELS


@pytest.mark.parametrize("label", [",".join(GENRES), None])
def test_indicator_columns(label):
    data = load(NODES.join(INDICATORS, "id"), label=label)
    assert (get_label_lists(data), data.summary.features) == (LABELS, 1)


def test_indicator_columns_are_found_by_name():
    data = load(NODES[:60].assign(region=["north", "south"] * 30).join(INDICATORS.add_prefix("label_"), "id"))
    assert get_label_lists(data) == {node: [f"label_{genre}" for genre in LABELS[node]] for node in LABELS}


def test_one_hot_columns_are_one_class_per_row(get_labels):
    classes = pd.Series({node: genres[0] for node, genres in LABELS.items()})
    indicators = pd.get_dummies(classes)
    assert get_labels(load(NODES.join(indicators, "id"), label=",".join(indicators))) == classes.to_dict()


@pytest.mark.parametrize(("label", "message"), [("folk,length", "must hold 0 or 1"), ("folk,jaz", "jazz")])
def test_invalid_indicator_columns_are_refused(label, message):
    with pytest.raises(InputError, match=message):
        load(NODES.join(INDICATORS, "id"), label=label)


def test_repeated_rows():
    rows = make_list_table(list).explode("genres", ignore_index=True)
    assert get_label_lists(load(EDGES, nodes=rows[["id", "genres"]].dropna())) == LABELS
    assert get_label_lists(load(EDGES, nodes=rows, label="genres")) == LABELS
    assert get_label_lists(load(rows, label="genres")) == LABELS


def test_one_conflicting_row_is_not_a_second_label():
    rows = pd.DataFrame({"id": [*IDS, "a0"], "team": ["red", "blue"] * 40 + ["blue"]})
    with pytest.raises(InputError, match="same id"):
        load(EDGES, nodes=rows, label="team")
    assert get_label_lists(load(EDGES, nodes=rows, label="team", roles="team=list"))["a0"] == ["blue", "red"]


def test_indicator_array():
    data = load(sparse.eye_array(60, k=1), label=INDICATORS.to_numpy())
    np.testing.assert_array_equal(data.target.values, INDICATORS)


@pytest.mark.parametrize(
    "classes",
    [
        ["Lima, Peru", "Cusco, Peru", "Lima, Ohio"],
        ["(0, 10]", "(10, 20]", "(20, 30]"],
        ["animal|cat", "animal|dog", "plant|oak"],
    ],
)
def test_a_separator_within_a_class_is_not_a_list(classes):
    assert set(load(NODES.assign(kind=np.resize(classes, 80)), label="kind").target.classes) == set(classes)


def test_one_list_among_single_classes_raises_a_question():
    table = NODES.assign(kind=["jazz", "pop"] * 39 + ["jazz", "jazz;pop"])
    with pytest.raises(AmbiguousInputError) as raised:
        load(table, label="kind")
    targets = [load(table, **answer.settings).target for answer in raised.value.answers]
    assert [target.values.shape for target in targets] == [(80, 2), (80,)]


@pytest.mark.parametrize("form", ["lists", "columns", "rows"])
def test_the_schema_applies_to_the_same_files_and_to_new_ones(write_file, form):
    table = {
        "lists": make_list_table("|".join),
        "columns": NODES.join(INDICATORS, "id"),
        "rows": make_list_table(list).explode("genres", ignore_index=True),
    }[form]
    data = load(write_file("albums.csv", table), label=",".join(GENRES) if form == "columns" else "genres")
    assert load_source(data.provenance.source, None, data.reading).fingerprint == data.fingerprint
    node = next(node for node in LABELS if len(LABELS[node]) == 1)
    new_file = write_file("new.csv", table[table["id"] == node])
    assert get_label_lists(load(new_file, like=data.reading)) == {node: LABELS[node]}
    assert not load(write_file("unlabelled.csv", NODES), like=data.reading).target.is_labelled.any()


def test_answers_hold_several_labels(write_file):
    answers = write_file("answers.csv", ["id,label", "a0,Pop", "a70,jazz;blues", "a71,[]", "a72,"])
    data = load(make_list_table(";".join), label="genres", answers=answers)
    assert get_label_lists(data) == LABELS | {"a0": ["pop"], "a70": ["jazz", "blues"], "a71": []}
