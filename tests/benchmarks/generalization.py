"""The reported test accuracy beside the true accuracy on new data, for generated drift, groups and duplicates."""

import warnings

import numpy as np

import core
from tests.support import dependent_data

ROW_COUNT, SEED_COUNT = 4000, 5
# Each generator, and whether the new rows are in the training data, without labels.
SCENARIOS = {
    "independent": (dependent_data.make_independent, False),
    "independent, dated": (dependent_data.make_dated_independent, False),
    "drift by campaign": (dependent_data.make_drift, False),
    "drift by rotation": (dependent_data.make_rotation, False),
    "drift, unlabelled spread": (dependent_data.make_spread_drift, True),
    "groups": (dependent_data.make_groups, False),
    "duplicates": (dependent_data.make_duplicates, False),
    "near duplicates": (dependent_data.make_near_duplicates, False),
    "trust network": (dependent_data.make_trust_network, True),
    "mostly hubs labelled": (dependent_data.make_mostly_hubs, True),
}


def measure_scores(scenario, with_new_rows, **settings):
    """Return the split, the reported test accuracy, and the accuracy on the new rows of `scenario`."""
    data, source = scenario.get_source(with_new_rows)
    result = core.train(data, label="label", **source, **settings)
    new_features = scenario.new_rows.drop(columns="label")
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the drift is intended
        predictions = result.predictions if with_new_rows else result.predict(new_features, allow_drift=True)
    predicted = predictions.set_index("id")["predicted"][scenario.new_rows["id"]].to_numpy()
    true_accuracy = (predicted == scenario.new_rows["label"]).mean()
    return result.settings.split, result.metrics["test"]["accuracy"], true_accuracy


def run_benchmark(device, names=tuple(SCENARIOS), seed_count=SEED_COUNT, splits=("auto", "60/20/20")):
    """Print the means over `seed_count` datasets. The target is a gap of at most 3 points with split auto."""
    for name in names:
        make_scenario, with_new_rows = SCENARIOS[name]
        line = f"{name:<26}"
        for split in splits:
            results = [
                measure_scores(make_scenario(ROW_COUNT, seed), with_new_rows, split=split, device=device)
                for seed in range(seed_count)
            ]
            reported, true = 100 * np.array([scores for _, *scores in results]).T
            gaps = reported - true
            line += (
                f" | {results[0][0]:<17} reported {reported.mean():.1f} true {true.mean():.1f} "
                f"gap {gaps.mean():+5.1f} ± {gaps.std() / np.sqrt(max(seed_count - 1, 1)):.1f}"
            )
        print(line, flush=True)
