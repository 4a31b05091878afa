"""Synthetic payments between accounts, in which a few money mules transfer large amounts within rings."""

from dataclasses import replace

import numpy as np
import pandas as pd

from core.data import limits
from core.data.dataset import Dataset, Provenance, make_default_ids
from core.data.edges import Edges
from core.data.metadata import UNLABELLED
from core.data.schema import EDGES, ColumnRole, Decision, Schema
from core.data.target import Target

CLASSES = ("honest", "mule")
PAYMENTS_PER_ACCOUNT = 6
ACCOUNTS_PER_MULE = 50
RING_SIZE = 10
LABELLED_FRACTION = 0.4
START_TIME_SECONDS, DAY_COUNT = 1_704_067_200, 90  # from 1 January 2024
SCHEMA = Schema(  # lets a model trained on this dataset read files with the same columns
    {"directed": Decision(True), "two_mode": Decision(False), "time": Decision("time"), "weight": Decision(None)},
    (
        ColumnRole("time", "time", part=EDGES),
        ColumnRole("amount", "numeric", part=EDGES),
        ColumnRole("age", "numeric"),
        ColumnRole("check", "numeric"),
    ),
)


def make_payments(size: int, data_seed: int) -> Dataset:
    """Generate payments between `size` accounts. LABELLED_FRACTION of each class is labelled."""
    data, rng = _generate_labelled_payments(size, data_seed), np.random.default_rng([data_seed, 1])
    labels = np.full(size, UNLABELLED)
    for label in range(len(CLASSES)):
        class_indices = rng.permutation(np.flatnonzero(data.target.values == label))
        labels[class_indices[: max(1, round(LABELLED_FRACTION * len(class_indices)))]] = label
    return replace(data, target=Target(labels, CLASSES))


def payments_truth(size: int = 10_000, data_seed: int = 0) -> np.ndarray:
    """Return the label of every account, including unlabelled ones, as an index into CLASSES."""
    return _generate_labelled_payments(size, data_seed).target.values


def _generate_labelled_payments(size: int, data_seed: int) -> Dataset:
    # Amounts, times and sorting use three quarters of the memory.
    limits.check_graph_size(size, 4 * PAYMENTS_PER_ACCOUNT * size)
    rng = np.random.default_rng(data_seed)
    activity = rng.lognormal(0, 1, size)

    def sample_accounts(count: int) -> np.ndarray:
        return rng.choice(size, count, p=activity / activity.sum())

    mules = rng.choice(size, max(2, size // ACCOUNTS_PER_MULE), replace=False)
    ordinary_count = PAYMENTS_PER_ACCOUNT * size
    collecting_mules = np.repeat(mules, rng.poisson(4, len(mules)))
    sender_indices = np.repeat(np.arange(len(mules)), rng.poisson(0.8, len(mules)))
    ring_starts = sender_indices // RING_SIZE * RING_SIZE
    ring_sizes = np.minimum(RING_SIZE, len(mules) - ring_starts)
    receiver_indices = (
        ring_starts + (sender_indices - ring_starts + rng.integers(1, np.maximum(ring_sizes, 2))) % ring_sizes
    )
    sources = np.concatenate(
        [sample_accounts(ordinary_count), sample_accounts(len(collecting_mules)), mules[sender_indices]]
    )
    targets = np.concatenate([sample_accounts(ordinary_count), collecting_mules, mules[receiver_indices]])
    amount_distributions = (
        (3.5, 1.0, ordinary_count),
        (4.6, 0.8, len(collecting_mules)),
        (5.5, 0.6, len(sender_indices)),
    )
    amounts = np.concatenate([rng.lognormal(mean, sigma, count) for mean, sigma, count in amount_distributions])
    times = START_TIME_SECONDS + rng.integers(DAY_COUNT * 86_400, size=len(sources)).astype(np.float64)
    edges = Edges(
        sources.astype(np.int32),
        targets.astype(np.int32),
        times=times,
        columns={"amount": amounts.round(2)},
        directed=True,
        dated=True,
    )
    is_mule = np.isin(np.arange(size), mules)
    table = pd.DataFrame(
        {
            "age": rng.exponential(np.where(is_mule, 350, 900)).round(),
            "check": (rng.standard_normal(size) - 0.6 * is_mule).round(3),
        }
    )
    # Otherwise the edge order would leak the labels.
    sorted_edges = edges.select_edges(np.argsort(times, kind="stable"))
    return Dataset(
        "payments",
        make_default_ids(size),
        Target(is_mule.astype(np.int64), CLASSES),
        table=table,
        edges=sorted_edges,
        provenance=Provenance(SCHEMA),
    )
