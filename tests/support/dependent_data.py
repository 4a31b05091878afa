"""Generated datasets whose rows are not independent. Each comes with new data that reveals the true score."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

START_DATE = pd.Timestamp("2021-01-01")


@dataclass(frozen=True)
class Scenario:
    """Training data, and new rows with their labels. With `edges`, `new_rows` are nodes of the same graph."""

    rows: pd.DataFrame
    new_rows: pd.DataFrame
    edges: pd.DataFrame | None = None
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def all_rows(self):
        """`rows`, followed by `new_rows` without their labels."""
        return pd.concat([self.rows, self.new_rows.assign(label=None)], ignore_index=True)

    def get_source(self, with_new_rows):
        """Return the data and the keywords for `core.train`."""
        rows = self.all_rows if with_new_rows else self.rows
        return (rows, {}) if self.edges is None else (self.edges, {"nodes": rows, **self.settings})


def build_rows(x, is_positive, **columns):
    features = pd.DataFrame(x.round(4)).add_prefix("measure_")
    return features.assign(
        id=[f"r{index}" for index in range(len(x))], label=np.where(is_positive, "yes", "no"), **columns
    )


def to_dates(times):
    """Convert `times` in [0, 1] to dates within three years."""
    return START_DATE + pd.to_timedelta((times * 1000 * 86400).round(), unit="s")


def divide_rows(rows, is_new, **fields):
    return Scenario(rows[~is_new].reset_index(drop=True), rows[is_new].reset_index(drop=True), **fields)


def make_independent(row_count, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(2 * row_count, 6))
    rows = build_rows(x, x[:, 0] + x[:, 1] + rng.normal(0, 0.7, len(x)) > 0)
    return divide_rows(rows, np.arange(len(x)) >= row_count)


def make_dated_independent(row_count, seed):
    rng = np.random.default_rng(seed)
    x, times = rng.normal(size=(row_count * 6 // 5, 6)), rng.random(row_count * 6 // 5)
    rows = build_rows(x, x[:, 0] + x[:, 1] + rng.normal(0, 0.7, len(x)) > 0, date=to_dates(times))
    return divide_rows(rows, times > 5 / 6)


def make_drift(row_count, seed, is_spread=False):
    """Each of 60 campaigns lasts some weeks and has its own bias. With `is_spread`, new rows are not later."""
    rng, total_count = np.random.default_rng(seed), row_count * 6 // 5
    x, times = rng.normal(size=(total_count, 6)), rng.random(total_count)
    campaigns = np.clip((60 * times + rng.normal(0, 0.7, total_count)).astype(int), 0, 59)
    biases = np.resize([2.0, -2.0], 60)
    is_positive = x[:, 0] + biases[campaigns] + rng.normal(0, 0.3, total_count) > 0
    rows = build_rows(x, is_positive, date=to_dates(times), campaign=[f"c{index * 37 % 60}" for index in campaigns])
    return divide_rows(rows, (rng.random(total_count) if is_spread else times) > 5 / 6)


def make_spread_drift(row_count, seed):
    return make_drift(row_count, seed, is_spread=True)


def make_rotation(row_count, seed):
    """The decision boundary turns by 120 degrees over time."""
    rng, total_count = np.random.default_rng(seed), row_count * 6 // 5
    x, times = rng.normal(size=(total_count, 6)), rng.random(total_count)
    margins = np.cos(2.1 * times) * x[:, 0] + np.sin(2.1 * times) * x[:, 1]
    rows = build_rows(x, margins + rng.normal(0, 0.3, total_count) > 0, date=to_dates(times))
    return divide_rows(rows, times > 5 / 6)


def make_groups(row_count, seed, noise=0.3, column="patient_id", group_size=5):
    """The rows of a group have similar features, and one label that the features determine only in part."""
    rng, group_count = np.random.default_rng(seed), 2 * row_count // group_size
    centers, groups = rng.normal(size=(group_count, 12)), rng.permutation(np.repeat(np.arange(group_count), group_size))
    is_positive = centers[:, 0] + rng.normal(0, 1.2, group_count) > 0
    x = centers[groups] + rng.normal(0, noise, (len(groups), 12))
    rows = build_rows(x, is_positive[groups], **({column: [f"G{group}" for group in groups]} if column else {}))
    return divide_rows(rows, groups >= group_count // 2)


def make_duplicates(row_count, seed):
    return make_groups(row_count, seed, noise=0, column=None)


def make_near_duplicates(row_count, seed):
    return make_groups(row_count, seed, noise=0.02, column=None)


def make_trust_network(row_count, seed):
    """Members rate earlier ones on joining. Fraudsters get negative ratings, but only about a year later."""
    rng, node_count = np.random.default_rng(seed), row_count * 6 // 5
    times, x = np.sort(rng.random(node_count)), rng.normal(size=(node_count, 3))
    is_fraud = x[:, 0] + rng.normal(0, 1.2, node_count) > 0.3
    sources = np.repeat(np.arange(1, node_count), 3)
    rated = np.repeat(np.arange(node_count), 3)
    rating_times = times[rated] + rng.uniform(0.17, 0.25, len(rated))
    raters = rng.integers(np.searchsorted(times, rating_times))
    targets = np.append(rng.integers(sources), rated)
    ratings = np.append(rng.normal(2, 1, len(sources)), rng.normal(np.where(is_fraud[rated], -1, 2), 2))
    edges = pd.DataFrame(
        {
            "source": np.append(sources, raters),
            "target": targets,
            "rating": ratings.round(1),
            "time": to_dates(np.append(times[sources], rating_times)),
        }
    )
    edges = edges[edges["time"] <= to_dates(times).max()]
    edges = edges.assign(source="r" + edges["source"].astype(str), target="r" + edges["target"].astype(str))
    rows = build_rows(x, is_fraud, joined=to_dates(times))
    return divide_rows(rows, times > 5 / 6, edges=edges, settings={"directed": True})


def make_hubs(row_count, seed, ordinary_fraction=0.0):
    """Hubs and `ordinary_fraction` of the other nodes are labelled. The feature predicts only the hubs' labels well."""
    rng, node_count = np.random.default_rng(seed), 3 * row_count
    x, is_hub = rng.normal(size=(node_count, 3)), np.arange(node_count) < row_count // 2
    is_positive = x[:, 0] + rng.normal(0, np.where(is_hub, 0.1, 3)) > 0
    sources = np.repeat(np.arange(node_count), np.where(is_hub, 15, 1))
    edges = "r" + pd.DataFrame({"source": sources, "target": rng.permutation(sources)}).astype(str)
    is_new = ~is_hub & (rng.random(node_count) >= ordinary_fraction)
    return divide_rows(build_rows(x, is_positive), is_new, edges=edges, settings={"directed": False})


def make_mostly_hubs(row_count, seed):
    return make_hubs(row_count, seed, ordinary_fraction=0.2)
