"""Target leakage is excluded in every feature group, and valid strong features are retained."""

import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import core
from core.features.encoders import FeatureEncoder
from core.features.leakage import find_target_leakage
from core.inspection.dataset_report import build_dataset_report

ROW_COUNT, TRAIN_ROWS = 400, np.arange(240)
WORDS = ["invoice", "phone", "branch", "monday", "refund", "upgrade", "letter", "visit", "offer", "query"]
CLASSES = ["kept", "lost", "paused", "upgraded"]


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def find_leak_names(data, train_rows):
    return [leak.name for leak in find_target_leakage(data, train_rows)]


def make_accounts(class_count=2):
    """Return rows with a random label `outcome` and two uninformative features."""
    rng = np.random.default_rng(0)
    columns = {"age": rng.normal(40, 9, ROW_COUNT).round(1), "spend": rng.gamma(3, 20, ROW_COUNT).round(2)}
    return pd.DataFrame({"id": range(ROW_COUNT), **columns, "outcome": rng.choice(CLASSES[:class_count], ROW_COUNT)})


def make_texts(endings, rng):
    return [f"{' '.join(rng.choice(WORDS, 5))} {ending}" for ending in endings]


def make_dates(rng, start="2022-01-01"):
    return (pd.Timestamp(start) + pd.to_timedelta(rng.integers(0, 900, ROW_COUNT), unit="D")).strftime("%Y-%m-%d")


def make_payments(rng):
    payers = np.repeat(np.arange(ROW_COUNT), 4)
    return pd.DataFrame({"source": payers, "target": (payers + rng.integers(1, ROW_COUNT, len(payers))) % ROW_COUNT})


LEAKS = {
    "text": lambda labels, rng: make_texts(labels, rng),
    "text in most rows": lambda labels, rng: make_texts(labels.where(rng.random(ROW_COUNT) < 0.85, ""), rng),
    "text with synonyms": lambda labels, rng: make_texts(labels + rng.choice(["ly", "ish"], ROW_COUNT), rng),
    "list": lambda labels, rng: [";".join([*rng.choice(WORDS, 3, replace=False), label]) for label in labels],
    "placeholder date": lambda labels, rng: np.where(labels == "lost", make_dates(rng), "2099-12-31"),
    "blank date": lambda labels, rng: np.where(labels == "lost", make_dates(rng), None),
    "future date": lambda labels, rng: np.where(labels == "lost", make_dates(rng), make_dates(rng, "2030-01-01")),
    "placeholder amount": lambda labels, rng: np.where(labels == "lost", rng.gamma(3, 20, ROW_COUNT), 0),
    "category": lambda labels, rng: labels.str.upper(),
}


def load_accounts(accounts, **settings):
    return core.load(accounts, label="outcome", **settings)


def find_leaks(accounts, **settings):
    return find_leak_names(load_accounts(accounts, **settings), TRAIN_ROWS)


def hide_last_labels(accounts):
    return accounts.assign(outcome=accounts["outcome"].where(accounts.index < 300))


@pytest.mark.parametrize("kind", LEAKS)
def test_leak_is_excluded_unless_it_is_kept_or_available(kind, rng):
    accounts = make_accounts()
    accounts["extra"] = LEAKS[kind](accounts["outcome"], rng)
    data = load_accounts(accounts)
    assert FeatureEncoder.fit(data, TRAIN_ROWS).feature_names == ["age", "spend"]
    assert find_leaks(accounts, keep="extra") == []
    assert find_leaks(hide_last_labels(accounts)) == []
    for placeholder in (None, accounts["extra"][accounts["outcome"] == "kept"].iloc[0]):
        pending = hide_last_labels(accounts).assign(extra=accounts["extra"].where(accounts.index < 300, placeholder))
        assert find_leaks(pending) == ["extra"]


@pytest.mark.parametrize("kind", ["text", "list", "placeholder date", "blank date", "category"])
def test_leak_of_four_classes_is_excluded(kind, rng):
    accounts = make_accounts(4)
    assert find_leaks(accounts.assign(extra=LEAKS[kind](accounts["outcome"], rng))) == ["extra"]


@pytest.mark.parametrize("drop_first", [False, True])
def test_one_hot_label_is_excluded(drop_first, rng):
    accounts = make_accounts(4).assign(member=rng.integers(2, size=ROW_COUNT))
    flags = pd.get_dummies(pd.factorize(accounts["outcome"])[0], prefix="flag", dtype=int, drop_first=drop_first)
    assert find_leaks(accounts.join(flags)) == list(flags)


@pytest.mark.parametrize("encoding", ["one-hot", "code"])
def test_label_in_a_feature_matrix_is_read_as_zeros(encoding, rng):
    data = load_accounts(make_accounts(4))
    leak = np.eye(4)[data.target.values] if encoding == "one-hot" else data.target.values[:, None]
    data = data.replace_features(np.hstack([rng.normal(size=(ROW_COUNT, 30)), leak]).astype(np.float32))
    encoder = FeatureEncoder.from_json(FeatureEncoder.fit(data, TRAIN_ROWS).to_json())
    assert (encoder.transform(data).std(axis=0) > 1e-4).tolist() == [True] * 30 + [False] * leak.shape[1]
    assert "--leakage none" in encoder.notes[0] and not find_target_leakage(data, TRAIN_ROWS, "none")


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("kind", ["source category", "target number", "either end", "weight"])
def test_edge_column_that_copies_a_label_is_excluded(kind, directed, rng):
    accounts, edges = make_accounts(), make_payments(rng)
    is_source_lost, is_target_lost = ((accounts["outcome"] == "lost").to_numpy()[edges[end]] for end in edges)
    name = "weight" if kind == "weight" else "standing"
    edges[name] = {
        "source category": np.where(is_source_lost, "closed", "open"),
        "target number": np.where(is_target_lost, rng.gamma(3, 20, len(edges)), 0),
        "either end": np.where(is_source_lost | is_target_lost, "disputed", "settled"),
        "weight": 1 + 9 * is_source_lost,
    }[kind]
    edges["amount"] = rng.gamma(3, 20, len(edges))
    settings = {"nodes": accounts, "label": "outcome", "directed": directed}
    data = core.load(edges, **settings)
    assert find_leak_names(data, TRAIN_ROWS) == [name]
    columns = set(FeatureEncoder.fit(data, TRAIN_ROWS).source_columns)
    assert columns == {"age", "spend", "edges", "amount"}
    report = build_dataset_report(data)
    assert [column.name for column in report.columns if column.reason == "target leakage"] == [name]
    settings |= {"weight": name} if kind == "weight" else {}
    assert find_leak_names(core.load(edges, **settings, keep=name), TRAIN_ROWS) == []


def test_random_labels_score_at_chance_despite_leaks(rng):
    accounts, edges = make_accounts(), make_payments(rng)
    accounts = accounts.assign(**{kind: make(accounts["outcome"], rng) for kind, make in LEAKS.items()})
    edges["weight"] = 1 + 9 * (accounts["outcome"] == "lost").to_numpy()[edges["source"]]
    result = core.train(edges, nodes=accounts, label="outcome", model="trees", directed=True, split="60/20/20")
    assert result.metrics["test"]["accuracy"] < 0.65
    assert sum("target leakage" in note for note in result.notes) == len(LEAKS) + 1


def test_predictive_column_that_unlabelled_rows_lack_is_excluded(rng):
    accounts = make_accounts()
    is_lost = (accounts["outcome"] == "lost") ^ (rng.random(ROW_COUNT) < 0.1)
    columns = {"survey": is_lost + rng.normal(0, 0.2, ROW_COUNT), "memo": make_texts(np.where(is_lost, "sad", ""), rng)}
    accounts = accounts.assign(**columns, noise=rng.normal(size=ROW_COUNT))
    assert find_leaks(accounts) == find_leaks(hide_last_labels(accounts)) == []
    accounts.loc[300:, ["outcome", "survey", "memo", "noise"]] = None
    assert find_leaks(accounts) == ["survey", "memo"]


def test_nodes_without_attributes_are_no_evidence(rng):
    accounts = make_accounts()
    accounts["score"] = (accounts["outcome"] == "lost") + rng.normal(0, 0.3, ROW_COUNT)
    data = core.load(make_payments(rng), nodes=accounts[:300], label="outcome")
    assert find_leak_names(data, np.flatnonzero(data.target.is_labelled)) == []


@pytest.mark.parametrize(("term_count", "length"), [(5, 4), (10, 2), (30, 8), (200, 20)])
def test_topical_text_and_separating_numbers_are_retained(term_count, length, rng):
    accounts = make_accounts()
    topical = [" ".join(f"{label}{n}" for n in rng.integers(term_count, size=length)) for label in accounts["outcome"]]
    size = 10 * (accounts["outcome"] == "lost") + rng.normal(size=ROW_COUNT)
    assert find_leaks(accounts.assign(memo=make_texts(topical, rng), size=size)) == []


def test_numeric_target_leaks_through_ranks_bins_and_edges(rng):
    prices = pd.Series(rng.lognormal(5, 0.5, ROW_COUNT).round(2))
    bands, regions = pd.qcut(prices, 4, labels=CLASSES).astype(str), rng.integers(3, size=ROW_COUNT)
    accounts = make_accounts().assign(outcome=prices, percentile=prices.rank(pct=True), band=bands)
    accounts = accounts.assign(memo=make_texts(bands, rng), estimate=prices * rng.normal(1, 0.02, ROW_COUNT))
    edges = make_payments(rng)
    edges["cents"] = 100 * prices.to_numpy()[edges["source"]]
    data = core.load(edges, nodes=accounts, label="outcome")
    assert find_leak_names(data, TRAIN_ROWS) == ["percentile", "band", "memo", "cents"]
    assert find_leak_names(core.load(edges, nodes=hide_last_labels(accounts), label="outcome"), TRAIN_ROWS) == []
    separated = 20 * regions + rng.normal(size=ROW_COUNT)
    assert find_leaks(make_accounts().assign(outcome=separated, region=np.array(WORDS)[regions])) == []


def test_several_labels_leak_through_text_and_dates(rng):
    indicators = rng.random((ROW_COUNT, 4)) < 0.4
    indicators[~indicators.any(axis=1), 3] = True
    labels = pd.Series([";".join(np.array(CLASSES)[row]) for row in indicators])
    accounts = make_accounts().assign(outcome=labels, memo=make_texts(labels.str.replace(";", " "), rng))
    accounts["closed_on"] = np.where(indicators[:, 1], make_dates(rng), "2099-12-31")
    assert find_leaks(accounts) == ["memo", "closed_on"]
    assert find_leaks(hide_last_labels(accounts)) == []


def test_only_training_labels_are_read(rng):
    accounts = make_accounts()
    data = load_accounts(accounts.assign(**{kind: make(accounts["outcome"], rng) for kind, make in LEAKS.items()}))
    shuffled = np.append(data.target.values[:240], rng.permutation(data.target.values[240:]))
    data = data.replace_target(replace(data.target, values=shuffled))
    assert set(find_leak_names(data, TRAIN_ROWS)) == set(LEAKS)
    assert find_leak_names(data, np.arange(240, ROW_COUNT)) == []


def test_remedy_is_one_shell_argument():
    accounts = make_accounts()
    accounts["owner's plan"] = accounts["outcome"].str.upper()
    (leak,) = find_target_leakage(load_accounts(accounts), TRAIN_ROWS)
    assert shlex.split(leak.note.partition("Pass ")[2])[:2] == ["--keep", "owner's plan"]


def test_scope_of_stored_runs_tests_plain_columns_only(rng):
    accounts = make_accounts()
    accounts = accounts.assign(**{kind: make(accounts["outcome"], rng) for kind, make in LEAKS.items()})
    leaks = find_target_leakage(load_accounts(hide_last_labels(accounts)), TRAIN_ROWS, "columns")
    assert [leak.name for leak in leaks] == ["category"]
