"""Inference of column roles, and detection of target leakage."""

import numpy as np
import pandas as pd
import pytest

from core.data.metadata import TEST, TRAIN, UNUSED, VALIDATION
from core.datasets.loader import load
from core.errors import InputError
from core.features.encoders import FeatureEncoder


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "id": [f"p{row}" for row in range(60)],
            "team": ["red", "blue", "green"] * 20,
            "height": rng.normal(170, 10, 60),
            "city": rng.choice(["Oslo", "Rome"], 60),
        }
    )


def get_column_roles(data):
    return {column.name: column.role for column in data.columns}


@pytest.mark.parametrize(
    ("values", "classes"),
    [
        (["2", "1"], ("1", "2")),
        (["1", "-1"], ("-1", "1")),
        (["10", "9"], ("9", "10")),
        (["pear", "apple", "fig"], ("apple", "fig", "pear")),
        (["aa", "Aa", "None"], ("Aa", "None", "aa")),
        (["Red", "red", "red", "NA", "", "1", "1.0"], ("1", "red")),
    ],
)
def test_classes_keep_their_names_in_a_fixed_order(write_file, values, classes):
    rows = "".join(f"{row}.5,{value}\n" for row, value in enumerate(values * 2))
    assert load(write_file("t.csv", "x,class\n" + rows)).classes == classes


def test_keeping_the_label_takes_it_as_written(write_file):
    path = write_file("t.csv", "x,region\n0.5,NA\n1.5,EU\n2.5,NA\n3.5,EU\n")
    assert "'NA' as missing" in " ".join(load(path, label="region").notes)
    assert load(path, label="region", keep="region").classes == ("EU", "NA")


def test_an_ambiguous_label_is_not_selected(people):
    data = load(people)
    assert (data.target.name, data.classes, data.target.candidate_columns) == (None, (), ("team", "city"))
    assert (data.target.values == -1).all()


@pytest.mark.parametrize(
    ("transform", "label"),
    [
        (lambda table: table.drop(columns="city"), "team"),
        (lambda table: table.rename(columns={"team": "Class"}), "Class"),
    ],
)
def test_an_obvious_label_is_selected_with_a_note(people, transform, label):
    data = load(transform(people))
    assert data.target.name == label and any(f"Took {label!r} as the label" in note for note in data.notes)


def test_new_rows_load_without_a_label_and_keep_their_columns(write_file):
    data = load(write_file("new.csv", "height,count,city\n170,3,Oslo\n"), keep=["height", "count", "city"])
    assert (len(data), data.classes, list(data.table), data.adjacency) == (1, (), ["height", "count", "city"], None)


def test_an_empty_label_column_does_not_make_another_the_label(people):
    assert load(people.drop(columns="team").assign(label=None)).target.name is None


def test_a_continuous_label_is_a_regression_target(people):
    data = load(people, label="height")
    np.testing.assert_allclose(data.target.values, people["height"])
    assert data.classes == () and any("as a regression target" in note for note in data.notes)


@pytest.mark.parametrize(
    ("name", "values", "is_regression"),
    [
        ("stars", np.arange(200) % 5 + 1, False),
        ("department", np.arange(200) % 42, False),
        ("postcode", 1000 + np.arange(200) % 30 * 7, False),
        ("age", 18 + np.arange(200) % 60, True),
        ("visits", np.arange(200) % 50 * (np.arange(200) % 7), True),
    ],
)
def test_integer_labels_are_classes_if_few_or_codes(name, values, is_regression):
    assert load(pd.DataFrame({"size": np.arange(200) / 7, name: values}), label=name).summary.quantity == is_regression


def test_several_labels_in_a_cell_are_a_list_but_a_comma_in_a_name_is_not():
    def make_table(*labels):
        return pd.DataFrame({"size": np.arange(24) / 7, "tags": np.resize(labels, 24)})

    target = load(make_table("jazz", "pop", "jazz;pop"), label="tags").target
    assert (target.classes, target.values[:3].tolist()) == (("jazz", "pop"), [[1, 0], [0, 1], [1, 1]])
    assert len(load(make_table("Lima, Peru", "Cusco, Peru", "Lima, Ohio"), label="tags").classes) == 3


def test_names_and_ids_are_never_features(people):
    rng = np.random.default_rng(1)
    people = people.assign(
        name=[f"Person {row}" for row in range(60)],
        customerId=rng.permutation(60),
        line=range(1, 61),
        phone=rng.integers(10**9, 10**10, 60),
        bio=[f"likes {row} things" for row in range(60)],
        planet="Earth",
        paid=rng.permutation(60) * 100,
    )
    data = load(people, label="team")
    assert list(data.table) == ["height", "city", "bio", "paid"]
    assert (get_column_roles(data)["name"], data.names[3], data.ids[3]) == ("name", "Person 3", "p3")
    assert list(load(people, label="team", keep="line", ignore="City,paid,bio").table) == ["height", "line"]


def find_leaking_columns(data, rows):
    return [name for name in data.table if name not in FeatureEncoder.fit(data, np.asarray(rows)).required_columns]


def test_a_column_that_leaks_the_label_is_excluded(people):
    code = people["team"].map({"red": 5, "blue": 6, "green": 7})
    people = people.assign(code=code, desk=people["team"] + people["city"], score=code + people["height"] / 1000)
    people["patchy"] = people["team"].str.upper().where(people.index % 5 > 0)
    data = load(people, label="team")
    assert find_leaking_columns(data, range(60)) == ["code", "desk", "patchy"]
    assert "'code': it determines the label" in FeatureEncoder.fit(data, np.arange(60)).notes[0]
    assert find_leaking_columns(load(people, label="team", keep="code"), range(60)) == ["desk", "patchy"]
    assert find_leaking_columns(data.without_labels(), range(60)) == []


def test_leakage_detection_uses_only_training_labels(people):
    people = people.assign(copy=people["team"].str.upper())
    people["team"] = [*people["team"][:30], *people["team"][30:].sample(frac=1, random_state=0)]
    data = load(people, label="team")
    assert (find_leaking_columns(data, range(30)), find_leaking_columns(data, range(30, 60))) == (["copy"], [])


def test_a_rescaled_target_is_leakage_but_a_noisy_measurement_is_not():
    rng = np.random.default_rng(0)
    metres = rng.lognormal(3, 1, 300).round(2)
    columns = {"feet": (metres * 3.28084).round(), "kelvin": metres + 273.15, "logged": np.log(metres).round(3)}
    columns |= {"close": (metres + rng.normal(0, 0.2, 300)).round(2), "other": rng.normal(size=300)}
    assert find_leaking_columns(load(pd.DataFrame(columns | {"target": metres})), range(200)) == [
        "feet",
        "kelvin",
        "logged",
    ]


def test_a_split_column_sets_the_split(write_file):
    text = "x,y,Split\n0.1,a,Train\n0.2,b,val\n0.3,a,TEST\n0.4,b,\n0.5,,train\n"
    data = load(write_file("t.csv", text))
    assert data.splits.tolist() == [[TRAIN, VALIDATION, TEST, UNUSED, UNUSED]] and list(data.table) == ["x"]
    with pytest.raises(InputError, match="'tets'"):
        load(write_file("t.csv", text.replace("TEST", "tets")))


def test_a_word_among_numbers_is_a_missing_value_and_is_reported(people):
    people["height"] = ["tall", "inf", *people["height"][2:]]
    data = load(people, label="team")
    assert data.table["height"].isna().tolist()[:3] == [True, True, False]
    assert any("'tall' (id 'p0')" in note for note in data.notes)
