"""Selection of nodes to label, and the answers file."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import core
from core.active_learning.active_learner import ActiveLearner
from core.config.request import Request
from core.data.metadata import ACTIVELY_SELECTED, RANDOMLY_SAMPLED, SKIPPED, TRAIN
from core.data.target import Target
from core.io import answers
from core.io.writers import write_table
from core.model_selection.plan_builder import build_plan
from core.settings.training import Settings
from core.storage.record import PlanKind
from core.tasks.splitters import split_rows

GRAPH = core.load("block-model", size=600, classes=6, noise=0.15)
TRUE_LABELS = pd.Series(np.array(GRAPH.classes)[GRAPH.target.values], GRAPH.ids)
UNLABELLED_GRAPH = GRAPH.without_labels()


@pytest.fixture
def answers_path(tmp_path):
    return tmp_path / "answers.csv"


def record_true_labels(path, ids, picked=ACTIVELY_SELECTED):
    for node in ids:
        answers.record_answer(path, node, TRUE_LABELS[node], picked)


@pytest.mark.parametrize("data", [UNLABELLED_GRAPH, replace(UNLABELLED_GRAPH, features=None)], ids=["features", "bare"])
def test_as_many_suggestions_as_communities_find_them_all(data):
    """Six randomly sampled nodes cover all six communities with probability 1/65."""
    assert TRUE_LABELS[core.suggest(data, 6)["id"]].nunique() == 6


def test_suggestions_account_for_existing_labels():
    partial_labels = np.where(GRAPH.target.values < 4, GRAPH.target.values, -1)
    partial_labels[np.random.default_rng(0).random(600) < 0.9] = -1
    table = core.suggest(replace(GRAPH, target=Target(partial_labels, GRAPH.classes)), 4)
    assert (partial_labels[table["id"].astype(int)] < 0).all() and table["id"].is_unique and table["label"].isna().all()
    assert set(TRUE_LABELS[table["id"]]) >= set(GRAPH.classes[4:]) and set(table["guess"]) <= set(GRAPH.classes[:4])


def test_any_data_gets_suggestions_or_a_clear_error():
    two_node_data = core.load(pd.DataFrame({"source": ["a"], "target": ["b"]}))
    assert sorted(core.suggest(two_node_data, 5)["id"]) == ["a", "b"]
    assert len(core.suggest(core.load("xor").without_labels())) == len(core.suggest("payments", size=500)) == 20
    with pytest.warns(UserWarning, match="No node is left"):
        assert len(core.suggest("hills", 3)) == 3
    with pytest.raises(core.InputError, match="count must be"):
        core.suggest(UNLABELLED_GRAPH, 10**6)


def test_a_filled_in_list_trains_a_model_and_gives_no_score(answers_path):
    table = core.suggest(UNLABELLED_GRAPH, 18)
    write_table(table.assign(label=TRUE_LABELS[table["id"]].to_numpy()), answers_path)
    result = core.train(UNLABELLED_GRAPH, answers=str(answers_path))
    assert (result.predictions["predicted"] == TRUE_LABELS.to_numpy()).mean() > 0.85
    assert list(result.metrics) == ["train"] and "no honest score" in repr(result) + result.notes[-1]
    with pytest.raises(core.InputError, match="no unbiased score to rank by"):
        core.compare(UNLABELLED_GRAPH, answers=str(answers_path))
    assert not set(core.suggest(UNLABELLED_GRAPH, answers=str(answers_path))["id"]) & set(table["id"])


@pytest.mark.parametrize("split", [{"split": "60/20/20"}, {"split": "80/20", "folds": 4}, {"split": "own"}])
def test_actively_selected_nodes_are_always_training_rows(answers_path, split):
    record_true_labels(answers_path, GRAPH.ids[::20])
    data = core.load(replace(GRAPH, splits=np.arange(600, dtype=np.int8)[None] % 3), answers=answers_path)
    for seed in range(4):
        split_assignment = split_rows(data, Settings(**split), seed)
        assert (split_assignment[::20] == TRAIN).all() and set(split_assignment) == {0, 1, 2}


def test_answers_drawn_at_random_give_a_score(answers_path):
    active_learner = ActiveLearner(UNLABELLED_GRAPH)
    record_true_labels(
        answers_path, [suggestion.id for suggestion in active_learner.compute_round(answers_path).selected_nodes]
    )
    assert (
        active_learner.compute_round(answers_path).score,
        active_learner.compute_round(answers_path).missing_random_label_count,
    ) == (None, 10)
    for _ in range(5):
        record_true_labels(
            answers_path,
            [suggestion.id for suggestion in active_learner.compute_round(answers_path).random_nodes],
            RANDOMLY_SAMPLED,
        )
    latest_round = active_learner.compute_round(answers_path)
    assert (
        latest_round.score.row_count == 30
        and latest_round.score.value > 0.8
        and sum(latest_round.class_counts.values()) == latest_round.answer_count == 36
    )
    result = core.train(UNLABELLED_GRAPH, answers=str(answers_path), epochs=5)
    assert result.per_seed[0].sizes == {"train": 21, "test": 15}
    plan, _ = build_plan(result.data, Request(), PlanKind.COMPARE)
    assert plan.runs[0].settings.folds == 5


def test_the_screen_score_is_not_inflated_by_training_rows(answers_path):
    labels = np.where(np.arange(600) % 8, -1, np.random.default_rng(0).integers(6, size=600))
    random_label_data = GRAPH.replace_target(replace(GRAPH.target, values=labels))
    assert ActiveLearner(random_label_data).compute_round(answers_path).score.value < 0.33


def test_a_skipped_node_and_similar_nodes_are_not_suggested_next(answers_path):
    active_learner = ActiveLearner(UNLABELLED_GRAPH)
    first_id = active_learner.compute_round(answers_path).selected_nodes[0].id
    answers.record_answer(answers_path, first_id, None, SKIPPED)
    assert TRUE_LABELS[active_learner.compute_round(answers_path).selected_nodes[0].id] != TRUE_LABELS[first_id]


def test_a_run_is_unaffected_by_later_answers(answers_path):
    record_true_labels(answers_path, GRAPH.ids[:5])
    source = {"size": 600, "classes": 6, "noise": 0.15, "answers": str(answers_path)}
    result = core.train("block-model", epochs=3, record=True, **source)
    answers.record_answer(answers_path, "7", "another", ACTIVELY_SELECTED)
    pd.testing.assert_frame_equal(core.open_run(result.run).explain(3), result.explain(3))
    with pytest.raises(core.InputError, match="input files"):
        core.open_run(result.run).save_predictions(answers_path)


def test_the_file_keeps_any_text_and_the_users_own_columns(answers_path):
    special_ids = ["=1+1", "007", "NA", 'a,"b"', "日本"]
    data = core.load(pd.DataFrame({"source": special_ids, "target": special_ids[1:] + special_ids[:1]}))
    answers_path.write_text("note;label;id\nkeep me;Yes;007\n")
    for node, label in zip(special_ids, ["@x", "yes", "NA", "Yes", "-"], strict=True):
        answers.record_answer(answers_path, node, label, ACTIVELY_SELECTED)
    assert (
        "'=1+1" in answers_path.read_text()
        and "'@x" in answers_path.read_text()
        and "keep me" in answers_path.read_text()
    )
    labelled_data = core.load(data, answers=answers_path)
    assert [
        labelled_data.classes[labelled_data.target.values[labelled_data.ids.get_loc(node)]] for node in special_ids
    ] == [
        "@x",
        "yes",
        "NA",
        "yes",
        "-",
    ]
    for node in special_ids:
        answers.restore_answer(answers_path, node, pd.DataFrame())
    assert not core.load(data, answers=answers_path).target.is_labelled.any()


def test_answers_correct_labels_and_may_be_numbers(answers_path):
    answers_path.write_text("id,label\n0,Officer\n1,mr. hi\n0,Referee\n99,Officer\n")
    data = core.load("karate", answers=answers_path)
    assert data.classes == ("Mr. Hi", "Officer", "Referee") and data.target.values[:2].tolist() == [2, 0]
    assert "'99'" in data.notes[-2] and data.summary.chosen == 2
    answers_path.write_text("ID,Label\n3,12.5\n")
    assert core.load("hills", answers=answers_path).target.values[3] == 12.5


@pytest.mark.parametrize(
    ("content", "message"),
    [("node,class\n1,a\n", "needs the columns"), ("id,label\nx,1\n", "No id in"), ("id,label\n1,a\n", "is a number")],
)
def test_bad_answers_are_refused(answers_path, content, message):
    with pytest.raises(core.InputError, match="There is no file"):
        core.load("hills", answers=answers_path)
    answers_path.write_text(content)
    with pytest.raises(core.InputError, match=message):
        core.load("hills", answers=answers_path)


def test_the_sides_of_a_graph_may_share_ids(answers_path):
    edges = pd.DataFrame({"user": [1, 1, 2, 3], "item": [1, 2, 2, 3]})
    data = core.load(edges, two_mode=True)
    assert set(core.suggest(data, 6)["id"]) == {f"{side}:{node}" for side in edges for node in (1, 2, 3)}
    answers_path.write_text("id,label\nitem:1,a\nitem:3,b\n")
    data = core.load(data, answers=answers_path)
    assert core.suggest(data)["id"].tolist() == ["item:2"]
    table = core.train(data, model="gcn").explain(2)
    assert table.attrs["id"] == "item:2" and set(table["name"]) == {"user:1", "user:2"}


def test_a_graph_with_no_labels_is_not_refused():
    result = core.train(core.load("karate").without_labels(), epochs=2)
    assert result.settings.task == "links" and "There are no labels" in " ".join(result.notes)


def test_recording_keeps_the_rows_and_the_encoding_of_the_answers_file(answers_path):
    answers_path.write_text("id,label\n1,café\n", encoding="cp1252")
    answers.record_answer(answers_path, "2", "thé", ACTIVELY_SELECTED, "cp1252")
    with pytest.raises(core.InputError, match="in the encoding cp1252"):
        answers.record_answer(answers_path, "3", "茶", ACTIVELY_SELECTED, "cp1252")
    assert answers_path.read_text(encoding="cp1252") == "id,label,picked\n1,café,\n2,thé,chosen\n"
    for data in ("karate", UNLABELLED_GRAPH, [(1, 2), (2, 3)]):
        assert {"café", "thé"} <= set(core.load(data, answers=answers_path, encoding="cp1252").classes)


@pytest.mark.parametrize(
    "content", [b"id,label\n1,caf\xe9\n", b"id,label\n1,a\n2,b,c\n3,a\n", b"id,label\n1,2\n2,3\ntotal,5\n"]
)
def test_recording_refuses_an_answers_file_whose_rows_it_would_lose(answers_path, content):
    answers_path.write_bytes(content)
    with pytest.raises(core.InputError):
        answers.record_answer(answers_path, "4", "a", ACTIVELY_SELECTED)
    assert answers_path.read_bytes() == content
