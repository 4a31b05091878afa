"""Weak evidence does not choose the label."""

import numpy as np
import pandas as pd
import pytest

import core
from core.datasets.loader import load_source

RNG = np.random.default_rng(0)
EDGES = pd.DataFrame(RNG.integers(200, size=(1000, 2)), columns=["source", "target"])
NODES = pd.DataFrame({"id": range(200), "score": RNG.normal(size=200), "status": ["fraud", *[None] * 9] * 20})


@pytest.mark.parametrize("other_name", ["region", "group"])
def test_positives_only_are_not_replaced_by_another_column(other_name):
    target = core.load(EDGES, nodes=NODES.assign(**{other_name: RNG.choice(["north", "south"], 200)})).target
    assert (target.name, set(target.candidate_columns)) == (None, {"status", other_name})


def test_blanks_can_be_the_negative_class(write_file, get_labels):
    edges, nodes = write_file("edges.csv", EDGES), write_file("nodes.csv", NODES)
    assert "--unlabelled none" in " ".join(core.load(edges, nodes=nodes).notes)
    data = core.load(edges, nodes=nodes, unlabelled="none")
    assert get_labels(data) == {str(node): "not fraud" if node % 10 else "fraud" for node in range(200)}
    assert load_source(data.provenance.source, None, data.reading).fingerprint == data.fingerprint
    two_mode = core.load(
        EDGES.set_axis(["user", "item"], axis=1),
        nodes=NODES.rename(columns={"id": "user"}),
        label="status",
        unlabelled="none",
    )
    assert two_mode.target.is_labelled.tolist() == (two_mode.sides == 0).tolist()


def test_user_attributes_stay_features_in_a_two_mode_graph():
    users = pd.DataFrame({"user": range(200), "faculty": ["law", "arts"] * 100})
    data = core.load(EDGES.set_axis(["user", "item"], axis=1), nodes=users)
    assert (data.target.name, list(data.table), data.target.candidate_columns) == (None, ["faculty"], ("faculty",))
