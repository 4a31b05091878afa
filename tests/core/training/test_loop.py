import sys
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import core
from core.config.resolution import resolve_settings
from core.data.metadata import TEST, TRAIN
from core.data.target import Target
from core.models.registry import MODELS, get_model_entry
from core.settings.traits import Trait
from core.tasks.curves import compute_ranking_metrics
from core.tasks.splitters import split_stratified
from core.training.loop import Trial
from core.training.tracing import verification
from tests.support.multilabel import load_multilabel_graph

GRAPH = core.load("block-model", size=150, classes=3, noise=0.1)
SEPARABLE_GRAPH = replace(
    GRAPH, features=GRAPH.features + 3 * np.eye(GRAPH.features.shape[1], dtype=np.float32)[GRAPH.target.values]
)
REGRESSION_GRAPH = replace(SEPARABLE_GRAPH, target=Target(SEPARABLE_GRAPH.target.values + 1.0))
MULTILABEL_GRAPH = load_multilabel_graph()
DATA_BY_TASK = {"regress": REGRESSION_GRAPH, "multilabel": MULTILABEL_GRAPH}
parametrize_models = pytest.mark.parametrize("entry", MODELS, ids=lambda entry: f"{entry.tasks[0]}-{entry.name}")


def make_trial(data=GRAPH, **values):
    data = DATA_BY_TASK.get(values.get("task"), data)
    return Trial(data, resolve_settings(values, data.summary, inherited=["epochs"]), seed=0)


def collect_train_losses(trial):
    return [event.metrics["train"]["loss"] for event in trial.train_epochs()]


@parametrize_models
def test_every_model_learns(entry, device):
    result = core.train(
        DATA_BY_TASK.get(entry.tasks[0], SEPARABLE_GRAPH),
        model=entry.name,
        task=entry.tasks[0],
        device=device,
    )
    assert result.status == "finished"
    if entry.name in ("majority", "mean"):
        assert result.predictions["predicted"].nunique() == 1
    elif entry.name == "popularity":  # popularity is uninformative in a block model
        assert result.metrics["test"]["auc"] == pytest.approx(result.baselines["popularity"]["test"]["auc"], abs=0.01)
    elif "links" in entry.tasks:
        assert result.metrics["test"]["auc"] > 0.55
    else:
        assert result.metrics["test"][result.settings.score] > (0.75 if entry.tasks[0] == "classify" else 0.5)


@parametrize_models
def test_a_restored_trial_continues_exactly(entry):
    uninterrupted, first, second = (make_trial(model=entry.name, task=entry.tasks[0], epochs=6) for _ in range(3))
    expected = collect_train_losses(uninterrupted)
    next(first.train_epochs())
    second.restore_checkpoint(*first.create_checkpoint())
    assert collect_train_losses(second) == expected[1:]
    np.testing.assert_array_equal(
        second.build_outcome("finished").predictions, uninterrupted.build_outcome("finished").predictions
    )


@pytest.mark.parametrize(
    "values",
    [
        *({"model": entry.name, "task": entry.tasks[0]} for entry in MODELS),
        {"model": "mlp", "batch_size": 7, "activation": "tanh", "dropout": 0.3, "averaging": 0.9},
        {"model": "mlp", "batch_size": 1, "activation": "sigmoid", "loss": "squared", "optimizer": "sgd"},
        {"model": "sage", "batch_size": 32, "neighbours": 0, "hidden": [8, 8], "skip": True, "norm": "layer"},
        {"model": "gcn", "consistency": 1, "input_dropout": 0.5, "lr_changes": ["3:0.1"]},
        {"model": "gat", "hidden": [4, 4], "skip": True, "norm": "batch", "optimizer": "sgd"},
        {"model": "sage", "shown_labels": 0.5},
        {"model": "gcn", "shown_labels": 0.5, "input": "identity"},
        {"model": "autoencoder", "batch_size": 100},
    ],
    ids=lambda values: "-".join(map(str, values.values())),
)
def test_a_traced_step_equals_the_eager_step(values, monkeypatch):
    comparisons = []

    def record_comparison(*arguments, original=verification._is_equivalent):
        comparisons.append(original(*arguments))
        return comparisons[-1]

    monkeypatch.setattr(verification, "_is_equivalent", record_comparison)
    traced_losses = collect_train_losses(traced_trial := make_trial(**values, epochs=5))
    entry = get_model_entry(traced_trial.settings)
    has_traced_part = entry.has_trait(Trait.TRACEABLE) or entry.name == "stacked"  # its logistic regression
    assert all(comparisons) and (len(comparisons) >= 2) == has_traced_part
    monkeypatch.setattr("core.training.estimators.network.try_tracing", lambda step, varying: step)
    np.testing.assert_allclose(traced_losses, collect_train_losses(make_trial(**values, epochs=5)), rtol=2e-3)


def test_a_step_that_uses_numpy_is_not_traced():
    weight = torch.ones(3)

    def step_with_numpy():
        weight.add_(torch.from_numpy(np.sin(weight.numpy())))

    def step_with_torch():
        weight.add_(weight.sin())

    assert verification.try_tracing(step_with_numpy, [weight]) is step_with_numpy
    assert verification.try_tracing(step_with_torch, [weight]) is not step_with_torch
    assert weight.tolist() == [1, 1, 1]


def test_training_falls_back_to_eager_mode_when_tracing_is_unavailable(monkeypatch):
    expected = collect_train_losses(make_trial(model="gcn", epochs=3))
    monkeypatch.setitem(sys.modules, "core.training.tracing.recorder", None)  # importing the module now fails
    np.testing.assert_allclose(collect_train_losses(make_trial(model="gcn", epochs=3)), expected, rtol=1e-4)


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
@pytest.mark.parametrize("loss", ["cross-entropy", "squared"])
@pytest.mark.parametrize("data", [GRAPH, core.load("moons")], ids=["three", "two"])
def test_steps_match_a_plain_torch_loop(data, loss, optimizer):
    trial = make_trial(
        data, model="mlp", hidden=[5], epochs=8, lr=0.05, weight_decay=0.01, loss=loss, optimizer=optimizer
    )
    w1, b1, w2, b2 = weights = [
        parameter.detach().clone().requires_grad_() for parameter in trial.estimator.trained_model.parameters()
    ]
    rows = trial.problem.split_assignment == TRAIN
    x, y = trial.problem.x[rows], torch.tensor(data.target.values[rows])
    torch_optimizer = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}[optimizer](weights, lr=0.05, weight_decay=0.01)
    expected = []
    for _ in range(9):
        logits = (x @ w1 + b1).relu() @ w2 + b2
        probabilities = (
            torch.cat([1 - logits.sigmoid(), logits.sigmoid()], 1) if logits.shape[1] == 1 else logits.softmax(1)
        )
        errors = (probabilities - torch.nn.functional.one_hot(y)).square().sum(1) / (2 if logits.shape[1] == 1 else 1)
        loss_value = errors.mean() if loss == "squared" else torch.nn.functional.nll_loss(probabilities.log(), y)
        expected.append(loss_value.item())
        torch_optimizer.zero_grad()
        loss_value.backward()
        torch_optimizer.step()
    np.testing.assert_allclose(collect_train_losses(trial), expected[1:], rtol=1e-4)


@pytest.mark.parametrize("data", [GRAPH, core.load("moons")], ids=["three", "two"])
@pytest.mark.parametrize("penalty", [1, 10])
def test_logistic_regression_reaches_scikit_learns_coefficients(data, penalty, device):
    result = core.train(data, model="logistic", scaling="none", penalty=penalty, split="80/20", device=device)
    rows = (result.predictions["split"] == "train").to_numpy()
    oracle = LogisticRegression(alpha=penalty, tol=1e-10, max_iter=1000)
    oracle.fit(data.features[rows].astype(float), data.target.values[rows])
    np.testing.assert_allclose(result.weights["output.weight"].T, oracle.coef_, atol=3e-3)
    np.testing.assert_allclose(result.weights["output.bias"], oracle.intercept_, atol=3e-3)


@pytest.mark.parametrize("data", [GRAPH, core.load("blobs")], ids=["three", "two"])
def test_metrics_match_scikit_learn(data, device):
    result = core.train(data, model="mlp", epochs=4, device=device)
    for split, rows in result.predictions.groupby("split"):
        y_true, predicted, probabilities = rows["label"], rows["predicted"], rows[sorted(data.classes)].to_numpy()
        expected = {
            "loss": metrics.log_loss(y_true, probabilities),
            "accuracy": metrics.accuracy_score(y_true, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(y_true, predicted),
            "macro_f1": metrics.f1_score(y_true, predicted, average="macro"),
        }
        if len(data.classes) == 2:
            ranked = y_true == result.settings.positive, rows[result.settings.positive]
            expected |= {
                "auc": metrics.roc_auc_score(*ranked),
                "average_precision": metrics.average_precision_score(*ranked),
            }
        assert {name: result.metrics[split][name] for name in expected} == pytest.approx(expected, abs=1e-4)


def test_ranking_scores_with_ties():
    y_true, scores = np.random.default_rng(0).integers([[2], [4]], size=(2, 200))
    expected = {
        "auc": metrics.roc_auc_score(y_true, scores),
        "average_precision": metrics.average_precision_score(y_true, scores),
    }
    assert compute_ranking_metrics(y_true, scores) == pytest.approx(expected)


def test_early_stopping_and_the_best_weights_follow_validation():
    result = core.train(GRAPH, model="mlp", score="loss", lr=0.1, patience=7, calibrate=False)
    seed, validation = result.per_seed[0], result.history.set_index("epoch")["validation_loss"]
    assert seed.best_epoch == validation.idxmin() == seed.epochs - 7
    assert result.metrics["validation"]["loss"] == pytest.approx(validation.min())


def test_seeds_give_the_mean_and_deviation_of_independent_runs():
    individual_losses = [
        core.train(GRAPH, model="gcn", epochs=5, seed=seed).metrics["test"]["loss"] for seed in (3, 4, 5)
    ]
    multi_seed_result = core.train(GRAPH, model="gcn", epochs=5, seed=3, seeds=3)
    assert len(set(individual_losses)) == 3
    assert [seed.metrics["test"]["loss"] for seed in multi_seed_result.per_seed] == individual_losses
    assert multi_seed_result.metrics["test"]["loss"] == pytest.approx(np.mean(individual_losses))
    assert multi_seed_result.std["test"]["loss"] == pytest.approx(np.std(individual_losses, ddof=1))


def test_the_global_rng_and_the_training_rng_are_independent():
    isolated_metrics = [event.metrics for event in core.stream(GRAPH, epochs=4)]
    torch.manual_seed(1)
    expected = [torch.rand(1) for _ in range(4)]
    torch.manual_seed(1)
    with torch.no_grad():
        interleaved = [(event.metrics, torch.rand(1)) for event in core.stream(GRAPH, epochs=4)]
    assert interleaved == list(zip(isolated_metrics, expected, strict=True))


def make_shuffled_test_pair():
    split_assignment = split_stratified(GRAPH.target.values, (0.4, 0.3, 0.3), 0)
    labels = GRAPH.target.values.copy()
    labels[split_assignment == TEST] = np.random.default_rng(0).permutation(labels[split_assignment == TEST])
    return replace(GRAPH, splits=split_assignment[None]), replace(
        GRAPH, splits=split_assignment[None], target=Target(labels, GRAPH.classes)
    )


@pytest.mark.parametrize("model", [entry.name for entry in MODELS if "classify" in entry.tasks])
def test_test_labels_change_no_prediction(model):
    original_result, shuffled = (core.train(data, model=model, epochs=15) for data in make_shuffled_test_pair())
    assert original_result.predictions.drop(columns="label").equals(shuffled.predictions.drop(columns="label"))
    assert model == "majority" or original_result.metrics["test"] != shuffled.metrics["test"]


def test_test_labels_do_not_affect_model_selection():
    original_result, shuffled = (core.compare(data, epochs=8, seeds=2) for data in make_shuffled_test_pair())
    assert [(entry.name, entry.standing) for entry in original_result] == [
        (entry.name, entry.standing) for entry in shuffled
    ]
    assert [member.name for member in original_result.model.members] == [
        member.name for member in shuffled.model.members
    ]
    assert original_result[0].metrics["test"]["accuracy"] > shuffled[0].metrics["test"]["accuracy"] + 0.2


@pytest.mark.parametrize("extra_settings", [{}, {"weight_decay": 0}, {"model": "perceptron"}, {"batch_size": 1}])
def test_a_huge_learning_rate_diverges_with_advice(extra_settings):
    with pytest.warns(RuntimeWarning, match=r"Diverged at epoch \d+.*smaller lr"):
        result = core.train("blobs", optimizer="sgd", lr=1e6, **extra_settings)
    assert result.status == "diverged"
    assert np.isfinite(result.predictions["confidence"]).all()


def test_a_model_too_large_for_memory_raises_a_run_error(monkeypatch):
    monkeypatch.setattr("core.models.layers.init_weights", lambda *_: torch.empty(2**46))
    with pytest.raises(core.RunError, match=r"Out of memory on cpu\. Try narrower"):
        core.train("moons")


def test_a_missing_gpu_is_named_in_the_error():
    with pytest.raises(core.InputError, match="cuda:99"):
        core.train("moons", device="cuda:99")


@pytest.mark.parametrize("input_kind", ["features", "eigenmap", "both", "degree", "identity"])
@pytest.mark.parametrize("model", ["logistic", "gcn"])
def test_every_input(model, input_kind):
    result = core.train(GRAPH, model=model, input=input_kind, epochs=3)
    features = GRAPH.summary.features
    width = {"features": features, "eigenmap": 2, "both": features + 2, "degree": 5, "identity": 150}[input_kind]
    assert len(next(iter(result.weights.values()))) == width


def test_an_isolated_node_is_classified_by_its_features():
    graph = nx.Graph([(0, 1), (2, 3)])
    graph.add_nodes_from([4, 5])
    features = np.array([[1.0, 0], [1, 0], [0, 1], [0, 1], [1, 0], [0, 1]])
    data = core.load(graph, features=features, label=["a", "a", "b", "b", None, None])
    assert core.train(data, model="gcn", split="100").predictions["predicted"].tolist() == list("aabbab")


@pytest.mark.parametrize("hidden", [[], [8]])
@pytest.mark.parametrize("model", ["gcn", "sage", "gat"])
def test_skipping_unused_output_rows_changes_no_result(model, hidden, device, monkeypatch):
    sparsely_labelled = replace(
        GRAPH, target=Target(np.where(np.arange(len(GRAPH)) % 5 < 2, GRAPH.target.values, -1), GRAPH.classes)
    )

    def train_model():
        return core.train(sparsely_labelled, model=model, hidden=hidden, dropout=0, epochs=8, device=device)

    pruned = train_model()
    monkeypatch.setattr("core.graph.operators.Graph.select_output_rows", lambda graph, rows: graph)
    unpruned = train_model()
    for table in ("history", "predictions"):
        actual, expected = (
            getattr(result, table).select_dtypes(float).filter(regex="^(?!seconds)") for result in (pruned, unpruned)
        )
        np.testing.assert_allclose(actual, expected, atol=1e-5)
