"""Recommendations respect ratings, users' attributes, the column order and new edges."""

import numpy as np
import pandas as pd
import pytest

import core
from core.data.edges import Edges
from core.inference.graph_merging import merge_graphs
from core.tasks.links.ratings import find_low_ratings

GENRES = np.array(["crime", "poetry", "travel", "science"])
USERS = pd.DataFrame({"user": [f"u{user}" for user in range(132)], "faculty": ["law", "arts", "geo", "bio"] * 33})


def make_ratings():
    """Return ratings of 120 users. User u gives 5 stars in genre u % 4 and 1 star in the next genre."""
    rng, rows = np.random.default_rng(0), []
    for user in range(120):
        for offset, rating in [(0, 5), (1, 1)]:
            genre = GENRES[(user + offset) % 4]
            rows += [(f"u{user}", f"{genre}-{item}", rating) for item in rng.choice(25, 8, replace=False)]
    return pd.DataFrame(rows, columns=["user", "item", "rating"])


RATINGS = make_ratings()
LOANS = RATINGS[RATINGS["rating"] == 5].drop(columns="rating")


def get_preferred_fraction(table):
    return (table["target"].str.split("-").str[0] == GENRES[table["source"].str[1:].astype(int) % 4]).mean()


def get_pairs(table):
    return set(map(frozenset, table.iloc[:, :2].to_numpy()))


def test_low_ratings_are_neither_links_nor_proposed(tmp_path):
    result = core.train(RATINGS, task="links", epochs=5)
    assert get_preferred_fraction(result.recommend(top=5)) > 0.95
    assert not get_pairs(result.recommend(top=100)) & get_pairs(RATINGS)
    assert any("'rating' below 5" in note for note in result.notes)
    scores = result.score_pairs(RATINGS.iloc[[0, 8]], reasons=True)
    assert scores["score"].tolist() == [1, 0] and "low rating" in scores["reason"][1]
    result.save_model(tmp_path / "model")
    pd.testing.assert_frame_equal(core.load_model(tmp_path / "model").recommend(), result.recommend())


@pytest.mark.parametrize(
    ("name", "values", "setting", "expected"),
    [
        ("stars", [1, 2, 3, 4, 5, np.nan], "auto", [1, 2, 3]),
        ("Book-Rating", [1, 5, 6, 10], "auto", [1, 5]),
        ("rating", [-10, -1, 1, 10], "auto", [-10, -1]),
        ("liked", [0, 1, 1], "auto", [0]),
        ("rating", [4, 5], "auto", []),
        ("column 3", [1, 3, 4, 5, 5], "auto", [1, 3]),
        ("column 3", [1, 1, 1, 1, 2, 2, 5], "auto", []),
        ("plays", [1, 2, 5, 5], "auto", []),
        ("plays", [1, 2, 5, 5], "2", [1]),
        ("rating", [1, 5], "none", []),
    ],
)
def test_low_ratings_follow_the_scale_and_the_setting(name, values, setting, expected):
    values, nodes = np.array(values, float), np.arange(len(values))
    low_ratings = find_low_ratings(Edges(nodes, nodes + 1, columns={name: values}), setting)
    assert (values[low_ratings.mask].tolist() if low_ratings else []) == expected


@pytest.mark.parametrize("columns", [["user", "item"], ["item", "user"]])
def test_users_without_edges_get_lists_from_their_attributes(columns):
    users = USERS.assign(age=np.random.default_rng(0).integers(18, 70, len(USERS)))
    result = core.train(LOANS[columns], nodes=users, task="links", epochs=10)
    table = result.recommend(top=5, nodes=USERS["user"][120:].tolist(), reasons=True)
    assert get_preferred_fraction(table) > 0.9
    assert table["reason"].str.contains("nodes with similar features").mean() > 0.9


def test_items_are_recommended_to_users_in_either_column_order():
    loans = pd.DataFrame({"item_id": pd.factorize(LOANS["item"])[0], "user_id": pd.factorize(LOANS["user"])[0]})
    result = core.train(loans, task="links", model="ease")
    assert result.recommend(top=1)["source"].nunique() == 120
    assert (result.score_pairs(loans)["score"] == 1).all()
    for settings in ({"recommend_to": "first"}, {"ends": "item_id,user_id"}):
        table = core.train(loans, task="links", model="popularity", **settings).recommend(top=1)
        assert table["source"].nunique() == 100


def test_predict_adds_new_edges_to_the_training_graph():
    shuffled = RATINGS.sample(frac=1, random_state=0)
    earlier, later = shuffled[:1800], shuffled[1800:]
    result = core.train(earlier, nodes=USERS, task="links", epochs=5)
    table = result.predict(later)
    assert not get_pairs(table) & get_pairs(RATINGS) and get_preferred_fraction(table) > 0.9
    pd.testing.assert_frame_equal(result.predict(shuffled), table)


def test_merged_graph_has_each_edge_once_and_the_newest_attributes():
    settings = {"directed": True, "time": "time", "roles": "team=category,age=numeric"}
    edges = pd.DataFrame({"source": list("abac"), "target": list("bcbd"), "time": [1, 2, 3, 4]})
    nodes = pd.DataFrame({"id": list("abcd"), "team": list("xxyz"), "age": [1.5, 2.5, 3.5, 4.5]})
    training = core.load(edges[:2], nodes=nodes[:3], **settings)
    new = core.load(edges[1:], nodes=nodes[2:].assign(age=[9.5, 4.5]), **settings)
    merged = merge_graphs(training, new)
    rows = zip(merged.ids[merged.edges.sources], merged.ids[merged.edges.targets], merged.edges.times, strict=True)
    assert list(rows) == list(edges.itertuples(index=False, name=None))
    assert merged.table.to_dict("list") == {"team": list("xxyz"), "age": [1.5, 2.5, 9.5, 4.5]}
    assert merge_graphs(training, core.load(pd.DataFrame({"source": ["p"], "target": ["q"]}))) is None
