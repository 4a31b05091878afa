"""A 2-10-1 network (Adam, batch size 32, 200 epochs) against scikit-learn, which does not score each epoch."""

import warnings

import core
from tests.benchmarks.harness import measure_in_subprocess, measure_median_time, print_row

EPOCH_COUNT = 200


def time_graphlearn(seed_count):
    data = core.load("blobs")
    return measure_median_time(
        lambda: core.train(data, preset="blobs-mlp", epochs=EPOCH_COUNT, seeds=seed_count, device="cpu")
    )


def time_scikit_learn(seed_count):
    from sklearn.neural_network import MLPClassifier

    warnings.simplefilter("ignore")
    data = core.load("blobs")
    parameters = {
        "batch_size": 32,
        "learning_rate_init": 0.02,
        "max_iter": EPOCH_COUNT,
        "n_iter_no_change": EPOCH_COUNT,
    }

    def fit_all_seeds():
        for seed in range(seed_count):
            MLPClassifier((10,), random_state=seed, **parameters).fit(data.features[:800], data.target.values[:800])

    return measure_median_time(fit_all_seeds)


def run_benchmark(device):
    for seed_count, target in ((1, "2x"), (10, "4x")):
        print_row(
            f"Small MLP, {seed_count} seed(s)",
            measure_in_subprocess(time_graphlearn, seed_count),
            measure_in_subprocess(time_scikit_learn, seed_count),
            "MLPClassifier",
            target,
        )
