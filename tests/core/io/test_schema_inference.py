"""Schema inference: automatic decisions, questions when ambiguous, overrides, and reuse on new files."""

import numpy as np
import pandas as pd
import pytest

from core.data.schema import AmbiguousInputError
from core.datasets.loader import load, load_source
from core.errors import InputError
from core.features.encoders import FeatureEncoder
from core.settings.source import Source
from core.settings.study import StudySettings
from core.settings.training import Settings
from core.storage.dataset_codec import deserialize_dataset, serialize_dataset


def get_column_roles(data, part="nodes"):
    return {column.name: column.role for column in data.columns if column.part == part}


def format_columns(*columns, delimiter=" "):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_no_two_kinds_of_setting_share_a_name():
    names = [name for kind in (Source, Settings, StudySettings) for name in kind.model_fields]
    assert len(names) == len(set(names))


def test_the_endpoints_are_the_columns_that_contain_node_table_ids(rng):
    sources, targets = rng.integers(100, size=(2, 400))
    edges = pd.DataFrame({"stars": rng.integers(1, 6, 400), "x1": sources, "price": sources / 7, "x2": targets})
    data = load(edges, nodes=pd.DataFrame({"id": range(100), "class": ["p", "q"] * 50}))
    assert get_column_roles(data, "edges") == {"x1": "source", "x2": "target", "stars": "numeric", "price": "numeric"}
    assert (data.edges.sources.tolist(), data.edges.targets.tolist()) == (sources.tolist(), targets.tolist())


def test_unique_pairs_are_not_read_as_independent_rows(rng):
    ratings = pd.DataFrame(rng.integers(1, (60, 300, 900), size=(3000, 3)), columns=["wer", "was", "oft"])
    assert load(ratings).edges is None
    plays = ratings.drop_duplicates(["wer", "was"])
    with pytest.raises(AmbiguousInputError, match="--ends wer,was"):
        load(plays)
    named = load(plays.set_axis(["listener", "artist", "plays"], axis=1))
    assert (named.side_names, named.edges.weights.tolist()) == (("listener", "artist"), plays["oft"].tolist())


def test_every_edge_column_is_kept(write_file):
    text = "from,to,when,type,weight,note\n"
    text += "a,b,2024-01-31T12:00Z,call,-1,x\na,b,2024-02-01,mail,2,y\nb,a,2024-02-02,call,1,x\n"
    data = load(write_file("e.csv", text))
    edges = data.edges
    assert (len(edges), edges.directed, edges.weights, list(edges.types)) == (3, True, None, ["call", "mail", "call"])
    assert (edges.columns["weight"].tolist(), list(edges.columns["note"])) == ([-1, 2, 1], ["x", "y", "x"])
    assert edges.times.tolist() == [
        pd.Timestamp(value).timestamp() for value in ("2024-01-31 12:00", "2024-02-01", "2024-02-02")
    ]
    assert "smallest weight sent (type=call)" in FeatureEncoder.fit(data, np.arange(2)).feature_names
    plain = load(data, directed=False, time="none", edge_type="none", edge_features=False)
    assert (plain.summary.features, plain.summary.directed, plain.summary.timed) == (0, False, False)


def test_weights_become_features_only_if_the_matrix_cannot_hold_them():
    def count_features(*rows):
        return load(pd.DataFrame(rows, columns=["source", "target", "weight"])).summary.features

    assert (
        count_features(("a", "b", 2), ("b", "a", 2), ("b", "c", 5)) == 0 < count_features(("a", "b", 2), ("a", "b", 7))
    )


@pytest.mark.parametrize(
    ("header", "item_count", "has_self_loops", "is_bipartite"),
    [
        ("", 300, True, True),
        ("", 50, True, False),
        ("", 300, False, False),
        ("user_id friend_id\n", 50, True, False),
        ("userId movieId\n", 50, True, True),
    ],
)
def test_bipartite_graphs_are_inferred_from_column_names_or_id_ranges(
    write_file, rng, header, item_count, has_self_loops, is_bipartite
):
    sources, targets = rng.integers(50, size=3000), rng.integers(item_count, size=3000)
    is_included = has_self_loops | (sources != targets)
    data = load(write_file("e.txt", header + format_columns(sources[is_included], targets[is_included])))
    assert (data.summary.two_mode, len(data)) == (is_bipartite, 50 + item_count if is_bipartite else item_count)


def test_a_node_table_describes_one_side(get_labels):
    likes = pd.DataFrame({"user_id": [1, 1, 2, 3], "item_id": [1, 2, 3, 3]})
    data = load(likes, nodes=pd.DataFrame({"item_id": [3, 1, 2, 9], "class": list("xyyx")}))
    assert (list(data.ids), data.sides.tolist()) == (list("3129123"), [1, 1, 1, 1, 0, 0, 0])
    assert data.target.values.tolist() == [0, 1, 1, 0, -1, -1, -1] and data.adjacency[[0]].indices.tolist() == [5, 6]


RANDOM_IDS = np.random.default_rng(0).integers(30, size=(3, 200))
AMBIGUOUS_FILES = {
    "ends": {
        "e.csv": "p,q,r\n" + format_columns(*RANDOM_IDS, delimiter=","),
        "nodes": "id,class\n" + format_columns(range(30), "xy" * 15, delimiter=","),
    },
    "form": {"e.csv": "p,q,r\n" + format_columns(np.arange(200) / 7, *RANDOM_IDS[:2], delimiter=",")},
    "two_mode": {"e.csv": "shop_id,dish_id\n" + format_columns(*RANDOM_IDS[:2], delimiter=",")},
    "side": {"e.csv": "user,item\n1,1\n2,1\n2,2\n", "nodes": "id,class\n1,x\n2,y\n"},
    "time": {"e.csv": format_columns(*RANDOM_IDS[:2], np.arange(200) * 20 + 100)},
    "id_column": {"e.csv": "0,1\n1,2\n", "nodes": "old_id,new_id,class\n0,1,x\n1,2,y\n2,0,y\n"},
    "unlabelled": {"e.csv": "x,class\n" + format_columns(np.arange(9) / 7, [-1, 0, 1] * 3, delimiter=",")},
    "day_first": {"e.csv": "born,class\n01/02/2020,x\n03/04/2020,y\n03/04/2020,y\n"},
}


@pytest.mark.parametrize("setting_name", AMBIGUOUS_FILES)
def test_each_answer_to_an_ambiguity_gives_a_different_schema(write_file, setting_name):
    files = {name: write_file(name, text) for name, text in AMBIGUOUS_FILES[setting_name].items()}
    path = files.pop("e.csv")
    with pytest.raises(AmbiguousInputError, match=f"--{setting_name.replace('_', '-')} ") as raised:
        load(path, **files)
    answered = [load(path, **files, **answer.settings) for answer in raised.value.answers]
    assert len({data.fingerprint for data in answered}) == len(answered) > 1
    for data in answered:  # a stored schema needs no answer
        assert (
            load_source(
                Source(dataset=str(path), **{file_role: str(file_path) for file_role, file_path in files.items()}),
                None,
                deserialize_dataset(serialize_dataset(data)).reading,
            ).fingerprint
            == data.fingerprint
        )


def test_the_parser_obeys_its_settings(write_file, get_edges):
    path = write_file("e.txt", "made in 2024\nann^bob\ncy^di\n")
    assert list(get_edges(load(path, delimiter="^", header=False, skip_lines=1))) == [("ann", "bob"), ("cy", "di")]
    assert list(get_edges(load(path, delimiter="^", header=True, skip_lines=1))) == [("cy", "di")]
    assert load(write_file("m.txt", "1 0\n1 1\n0 2\n"), form="matrix").summary.two_mode
    assert load(write_file("a.txt", "a b c\nb c d\n"), form="adjacency-list").summary.edges == 4


def test_missing_label_markers(write_file):
    path = write_file(
        "t.csv", "x,class\n" + format_columns(np.arange(12) / 7, ["a", "b", "Unknown", "later"] * 3, delimiter=",")
    )
    assert load(path).classes == ("a", "b", "later") and load(path, unlabelled="later").classes == ("a", "b")
    assert "Unknown" in load(path, label="class", keep="class").classes
    amounts = pd.DataFrame({"x": [0.5, 1, 2, 3], "target": [1.5, -999, 2.5, 7]})
    np.testing.assert_array_equal(load(amounts, unlabelled="-999").target.values, [1.5, np.nan, 2.5, 7])


@pytest.fixture
def people(rng):
    def generate_phrases(vocabulary, length):
        return [" ".join(rng.choice(vocabulary.split(), length)) for _ in range(60)]

    return pd.DataFrame(
        {
            "author": [f"{name} Smith{row}" for row, name in enumerate(generate_phrases("Ann Bob Cy", 1))],
            "title": generate_phrases("on graphs trees and the deep", 3),
            "remarks": generate_phrases("a very long and rather dull story of ours", 8),
            "joined": pd.date_range("2020-01-01", periods=60).strftime("%d/%m/%Y"),
            "genres": [value.replace(" ", ";") for value in generate_phrases("jazz pop rock folk soul", 3)],
            "zip": rng.choice([10115, 20095, 80331], 60),
            "class": ["x", "y"] * 30,
        },
        pd.Index(range(100, 160), name="id"),
    )


def test_text_dates_and_lists_are_features_and_names_are_not(people):
    data = load(people)
    expected = {"author": "left out", "title": "text", "remarks": "text", "joined": "date", "genres": "list"}
    assert get_column_roles(data) == expected | {"id": "id", "zip": "numeric", "class": "label"}
    assert data.table["joined"][31] == pd.Timestamp("2020-02-01") and data.names[0] == people["title"].iloc[0]
    assert {"title: graphs", "genres=jazz", "joined"} <= set(FeatureEncoder.fit(data, np.arange(40)).feature_names)
    changed = get_column_roles(load(people, text="author", roles="zip=category,title=name"))
    assert (changed["author"], changed["zip"], changed["title"]) == ("text", "category", "name")


def test_one_new_row_is_encoded_as_it_was_in_training(people):
    data = load(people, ignore="remarks", roles="zip=category")
    encoder = FeatureEncoder.fit(data, np.arange(40))
    row = load(people.iloc[[4], ::-1].drop(columns="class").assign(extra="01/02/2020"), like=data.reading)
    np.testing.assert_array_equal(encoder.transform(row).toarray(), encoder.transform(data)[[4]].toarray())
    assert (get_column_roles(row)["remarks"], get_column_roles(row)["extra"], list(row.ids)) == (
        "left out",
        "left out",
        ["104"],
    )


@pytest.mark.parametrize(
    ("training_text", "new", "expected"),
    [
        ("dose,y\n800 mg,a\n400 mg,b\n", "dose\n0.8 g\n", 800),
        ("dose,y\n800 mg,a\n400 mg,b\n", "dose\n300\n", 300),
        ("dose,y\n800 mg,a\n400 mg,b\n", "dose\n5 ml\n", "held numbers in mg in training, but has '5 ml'"),
        ("dose,y\n$800,a\n$400,b\n", "dose\n€5\n", "cannot be converted"),
        ("dose,y\n800,a\n400,b\n", "dose\n0.8 g\n", "cannot be converted"),
        ("dose,y\n80%,a\n40%,b\n", "dose\n0.8\n", "per cent"),
        ("dose;y\n2,5;a\n4,25;b\n", 'dose,other\n"3,120",1\n', 3.12),
        ('dose,y\n"2,500",a\n"4,250.5",b\n', "dose\tother\n3,120\t1\n", 3120),
        ('dose,y\n"2,500",a\n"4,250.5",b\n', "dose;other\n3,120;1,5\n", "What is 3,120"),
        ("dose;y\n2,5;a\n4,25;b\n", "dose,other\n3.12,1\n", 3.12),
    ],
)
def test_new_numbers_are_converted_or_refused(write_file, training_text, new, expected):
    schema = load(write_file("t.csv", training_text), label="y").reading
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            load(write_file("new.csv", new), like=schema)
    else:
        assert load(write_file("new.csv", new), like=schema).table["dose"].tolist() == [pytest.approx(expected)]


def test_new_edges_are_read_with_the_stored_schema(write_file):
    old = load(
        write_file("e.csv", "n,u,v,weight,day\n1,a,b,5,13/01/2020\n2,b,c,7,14/01/2020\n3,c,a,1,14/01/2020\n"),
        ends="v,u",
        ignore="weight",
    )
    new = load(write_file("new.csv", "day;weight;u;v\n01/02/2020;9;b;a\n"), like=old.reading)
    assert (list(new.ids), new.edges.directed, new.edges.weights) == (["a", "b"], True, None)
    assert new.edges.times.tolist() == [pd.Timestamp("2020-02-01").timestamp()]
