"""The multi-label task, against scikit-learn and from the tables that users receive."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from sklearn.multiclass import OneVsRestClassifier

import core
from core.config.label_statistics import prepare_and_summarize
from core.config.request import Request
from core.data.target import Target, join_labels
from core.errors import InputError
from core.features.leakage import find_target_leakage
from core.inference.export.catalog import export_all
from core.inference.prediction_review import build_neighborhood_scene, build_review_list
from core.inference.predictions import load_fitted_model
from core.inspection.dataset_report import build_dataset_report
from core.inspection.review_query import ReviewQuery, SortOrder
from core.model_selection.candidates import build_candidates
from core.models.registry import list_task_models
from core.settings.training import Settings
from core.tasks.objectives.multilabel import Multilabel
from tests.support.multilabel import LABELS, load_multilabel_graph, make_multilabel_tables

DATA = load_multilabel_graph()
COLUMNS = list(LABELS)


def parse_labels(column):
    return column.str.get_dummies(";").reindex(columns=COLUMNS, fill_value=0).to_numpy()


@pytest.fixture(scope="module")
def result():
    return core.train(DATA, epochs=15)


def test_default_run_reports_the_scikit_learn_metrics_of_its_table(result):
    assert (result.settings.task, result.settings.model) == ("multilabel", "stacked")
    assert list(result.predictions) == ["id", "split", "label", "predicted", *LABELS]
    for split, rows in result.predictions.groupby("split"):
        y_true, y_pred, scores = parse_labels(rows["label"]), parse_labels(rows["predicted"]), result.metrics[split]
        assert scores["micro_f1"] == pytest.approx(f1_score(y_true, y_pred, average="micro"))
        assert scores["macro_f1"] == pytest.approx(f1_score(y_true, y_pred, average="macro"))
        assert scores["average_precision"] == pytest.approx(average_precision_score(y_true, rows[COLUMNS]), abs=1e-4)
    assert result.metrics["test"]["micro_f1"] > 0.85
    assert result.predictions["label"].isna().sum() == 30


def test_one_threshold_maximises_validation_micro_f1(result):
    probabilities, y_pred = result.predictions[COLUMNS].to_numpy(), parse_labels(result.predictions["predicted"])
    assert probabilities[y_pred > 0].min() > probabilities[y_pred == 0].max()
    rows = result.predictions.query("split == 'validation'")
    y_true, scores = parse_labels(rows["label"]).ravel(), rows[COLUMNS].to_numpy().ravel()
    best_f1 = max(2 * y_true[scores >= score].sum() / (y_true.sum() + (scores >= score).sum()) for score in scores)
    assert result.metrics["validation"]["micro_f1"] == pytest.approx(best_f1)


def test_test_labels_affect_no_prediction(result):
    values, is_test = DATA.target.values.copy(), (result.predictions["split"] == "test").to_numpy(bool)
    values[is_test] = 1 - values[is_test]
    changed = core.train(DATA.replace_target(replace(DATA.target, values=values)), epochs=15)
    pd.testing.assert_frame_equal(changed.predictions.drop(columns="label"), result.predictions.drop(columns="label"))


def test_logistic_matches_one_versus_rest_and_obeys_a_given_threshold():
    table = core.train(DATA, model="logistic", scaling="none", calibrate=False, threshold=0.3).predictions
    x, is_train = DATA.table[["tempo", "noise"]].to_numpy(), (table["split"] == "train").to_numpy(bool)
    expected = OneVsRestClassifier(LogisticRegression(tol=1e-8)).fit(
        x[is_train], parse_labels(table["label"][is_train])
    )
    np.testing.assert_allclose(table[COLUMNS], expected.predict_proba(x), atol=2e-3)
    np.testing.assert_array_equal(parse_labels(table["predicted"]), table[COLUMNS] > 0.3)


def test_calibration_recovers_the_true_probabilities():
    rng = np.random.default_rng(0)
    logits = torch.tensor(rng.normal(-2, 2, (5000, 4)), dtype=torch.float32)
    y_true = (rng.random(logits.shape) < logits.sigmoid().numpy()).astype(np.int8)
    objective = Multilabel.fit(Target(y_true, LABELS), np.arange(5000), Settings())
    outputs = objective.to_outputs((2 * logits + 1).sigmoid().numpy())
    np.testing.assert_allclose(
        objective.fit_calibration(outputs, y_true).to_predictions(outputs), logits.sigmoid(), atol=0.03
    )


@pytest.mark.parametrize("model", [entry.name for entry in list_task_models("multilabel")])
def test_every_model_learns_and_explains(model):
    run = core.train(DATA, model=model, epochs=40)
    scores, baseline = run.metrics["test"], run.per_seed[0].baseline["test"]
    if model == "majority":
        assert scores["micro_f1"] == pytest.approx(baseline["micro_f1"])
    else:
        assert scores["average_precision"] > baseline["average_precision"] + 0.05
        assert run.explain("n0")["effect"].abs().max() > 0


@pytest.mark.parametrize(
    "settings", [{"batch_size": 64}, {"shown_labels": 0.5}, {"loss": "squared"}, {"folds": 2}, {"split": "100"}]
)
def test_network_options_train(settings):
    assert core.train(DATA, model="sage", epochs=30, **settings).metrics["train"]["average_precision"] > 0.5


@pytest.mark.filterwarnings("ignore:Transductive")
@pytest.mark.parametrize("model", ["sage", "stacked"])
def test_predicts_new_data_without_a_label_column(model):
    edges, nodes = make_multilabel_tables()
    run = core.train(edges, nodes=nodes, label="genres", model=model, epochs=40)
    jazz_ids = nodes["id"][nodes["genres"] == "jazz"][:10]
    new_edges = pd.concat([edges, pd.DataFrame({"source": "new", "target": jazz_ids})])
    new_nodes = pd.concat([nodes.drop(columns="genres"), pd.DataFrame({"id": ["new"], "tempo": 1.2, "noise": 0.0})])
    table = run.predict(new_edges, nodes=new_nodes).set_index("id")
    assert table.loc["new", "predicted"] == "jazz"
    assert table["label"].isna().all()


def test_review_list_explanations_and_exports(tmp_path):
    run = core.train(DATA, model="sage", epochs=10, record=True)
    model, table = load_fitted_model(run.run_directory), run.predictions
    review_list = build_review_list(model, DATA)
    mistakes = review_list.to_dataframe(review_list.select_rows(ReviewQuery(errors_only=True)))
    assert set(mistakes["id"]) == set(table["id"][table["label"].notna() & (table["label"] != table["predicted"])])
    assert review_list.select_rows(ReviewQuery(SortOrder.CLASS, 1))[0] == table["jazz"].argmax()
    assert len(review_list.select_rows(ReviewQuery(SortOrder.MISLABELLED))) == DATA.summary.labelled
    explanation = model.explain_node("n1")
    assert explanation.about == table.loc[1, COLUMNS].astype(float).idxmax()
    assert set(explanation.neighbours) <= {*LABELS, "unlabelled"}
    assert build_neighborhood_scene(model, 1, [])[1].probabilities[0] == pytest.approx(
        table[COLUMNS].to_numpy()[1], abs=0.01
    )
    assert model.global_explanation.with_graph == run.metrics["test"]["micro_f1"]
    export_all(run.run_directory, tmp_path / "exports")
    assert {"boundary", "graph", "neurons", "predictions"} <= {path.stem for path in (tmp_path / "exports").iterdir()}


def test_compare_starts_with_the_embedding_models_on_a_graph_without_features():
    request = Request(settings={})
    data, summary = prepare_and_summarize(replace(DATA, table=None), request)
    candidates = build_candidates(request, summary, data, 90)
    assert list(candidates)[:3] == ["majority", "stacked", "mlp (embedding)"]
    assert candidates["sage"].input == "embedding"


def test_suggests_unlabelled_nodes_with_guesses():
    table = core.suggest(DATA, count=5)
    assert not DATA.target.is_labelled[DATA.ids.get_indexer(table["id"])].any()
    assert set(table["guess"].str.split(";").explode()) <= set(LABELS)


def test_report_counts_labels_and_shared_label_edges():
    report, values = build_dataset_report(DATA), DATA.target.values
    pairs = [values[[a, b]] for a, b in zip(*DATA.adjacency.nonzero(), strict=True) if min(values[[a, b], 0]) >= 0]
    assert report.homophily == pytest.approx(np.mean([pair.all(axis=0).any() for pair in pairs]))
    assert report.label_cardinality == pytest.approx(values[DATA.target.is_labelled].sum(axis=1).mean())


def test_copies_of_a_label_or_of_the_label_set_are_leakage():
    values = DATA.target.values
    table = DATA.table.assign(
        is_pop=1.0 - values[:, 2],
        code=pd.Categorical(values @ 2 ** np.arange(4)),
        coin=np.random.default_rng(0).integers(2, size=len(DATA)).astype(float),
    )
    rows = np.arange(len(DATA))
    assert [leak.name for leak in find_target_leakage(replace(DATA, table=table), rows)] == ["is_pop", "code"]


def test_join_labels_distinguishes_no_labels_from_unlabelled():
    texts = join_labels(np.array([[1, 1], [0, 0], [-1, -1], [0, 1]]), ("a", "b"))
    assert pd.Series(texts).fillna("?").tolist() == ["a;b", "", "?", "b"]


def test_mismatched_task_names_the_remedy():
    with pytest.raises(InputError, match="use task multilabel"):
        core.train(DATA, task="classify")
    with pytest.raises(InputError, match="needs a list of labels"):
        core.train("karate", task="multilabel")
