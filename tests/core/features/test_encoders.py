import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import preprocessing
from sklearn.feature_extraction.text import TfidfVectorizer

from core.datasets.loader import load
from core.errors import InputError
from core.features.encoders import FeatureEncoder

TRAIN_ROWS = np.arange(20)


def fit_encoder(data, scaling="auto", rows=TRAIN_ROWS):
    """Fit an encoder and round-trip it through JSON, so that every test also covers serialization."""
    return FeatureEncoder.from_json(
        json.loads(json.dumps(FeatureEncoder.fit(data, rows, scaling).to_json(), allow_nan=False))
    )


@pytest.mark.parametrize(
    ("is_sparse", "scaling", "oracle"),
    [
        (False, "auto", preprocessing.StandardScaler()),
        (False, "rows", preprocessing.Normalizer("l1")),
        (False, "none", preprocessing.FunctionTransformer()),
        (True, "auto", preprocessing.Normalizer("l2")),
        (True, "rows", preprocessing.Normalizer("l1")),
        (True, "standard", preprocessing.StandardScaler(with_mean=False)),
    ],
)
def test_scaling_agrees_with_scikit_learn(is_sparse, scaling, oracle):
    values = np.random.default_rng(0).poisson(0.7, (40, 5)).astype(np.float32)
    values[3], values[:, 2] = 0, 0
    data = load(sparse.csr_array(values) if is_sparse else values)
    encoded = fit_encoder(data, scaling).transform(data)
    assert (sparse.issparse(encoded), encoded.dtype) == (is_sparse, np.float32)
    expected = oracle.fit(values[TRAIN_ROWS]).transform(values)
    np.testing.assert_allclose(encoded.toarray() if is_sparse else encoded, expected, atol=1e-6)
    np.testing.assert_array_equal(sparse.csr_array(data.features).toarray(), values)


@pytest.fixture
def people():
    columns = {"age": [10, 30, None, 1000], "city": ["Oslo", "2", "Oslo", "Bern"], "y": list("abab")}
    return load(pd.DataFrame(columns), keep="city")


def test_columns_are_fitted_on_training_rows_only(people):
    encoder = fit_encoder(people, rows=np.arange(3))
    assert (encoder.feature_names, encoder.required_columns) == (["age", "city=2", "city=Oslo"], ("age", "city"))
    assert encoder.transform(people).tolist() == [[-1, 0, 1], [1, 1, 0], [0, 0, 1], [10, 0, 0]]
    assert fit_encoder(people, "linear", np.arange(3)).transform(people)[3, 0] == 98


def test_new_rows_are_matched_by_column_name(people, write_file):
    encoder = fit_encoder(people, rows=np.arange(3))

    def encode_text(text, keep=encoder.required_columns):
        return encoder.transform(load(write_file("new.csv", text), keep=keep)).tolist()

    assert encode_text("City,AGE\noslo,40\nLima,\n") == [[2, 0, 1], [0, 0, 0]]
    assert encode_text("age,city\n,2\n") == [[0, 1, 0]]
    with pytest.raises(InputError, match="lacks: 'city'"):
        encode_text("age,other\n1,2\n", keep="age")
    with pytest.raises(InputError, match="'age' held numbers in training, but has 'old'"):
        encode_text("age,city\nold,Oslo\n")


def test_sparse_features_may_come_narrower_or_wider():
    def load_with_features(feature_indices):
        return load([("a", "b")], features=feature_indices)

    encoder = fit_encoder(load_with_features({"a": [0], "b": [1, 2]}), "rows", np.arange(2))
    assert encoder.transform(load_with_features({"a": [1], "b": []})).toarray().tolist() == [[0, 1, 0], [0, 0, 0]]
    assert encoder.transform(load_with_features({"a": [2, 9], "b": []})).toarray().tolist() == [[0, 0, 1], [0, 0, 0]]


def test_dense_features_must_have_the_same_width():
    data = load("circles")
    for features, message in (data.features[:, :1], "has 1"), (None, "has none"):
        with pytest.raises(InputError, match=f"trained on 2 features, and this data {message}"):
            fit_encoder(data).transform(replace(data, features=features))


def test_many_categories_stay_sparse():
    data = load(pd.DataFrame({"town": [f"t{row % 100}" for row in range(300)], "y": [0, 1, 2] * 100}))
    encoded = fit_encoder(data, rows=np.arange(300)).transform(data)
    assert (encoded.shape, encoded.nnz) == ((300, 100), 300)


def test_two_numeric_features_can_be_inverse_transformed(people):
    data = load("blobs")
    encoder = fit_encoder(data)
    np.testing.assert_allclose(encoder.invert_transform(encoder.transform(data)), data.features, atol=1e-5)
    assert fit_encoder(data, "rows").invert_transform(np.zeros((1, 2))) is None
    assert fit_encoder(people, rows=np.arange(3)).invert_transform(np.zeros((1, 2))) is None


@pytest.mark.parametrize("as_table", [False, True])
def test_heavy_tails_are_compressed_in_any_unit_and_other_columns_are_unchanged(as_table):
    rng = np.random.default_rng(0)
    normal_values = rng.normal(size=(2000, 4))
    values = np.column_stack(
        [normal_values[:, 0], np.exp(2 * normal_values[:, 1]), normal_values[:, 2], normal_values[:, 3]]
    )
    values[[5, 6, 1900], 2] = values[1901, 3] = 999_999_999
    rows, is_inlier = np.arange(1200), (values < 1e8).all(axis=1)

    def encode_values(values, scaling="auto"):
        data = load(pd.DataFrame(values).add_prefix("v") if as_table else values)
        return fit_encoder(data, scaling, rows).transform(data)

    encoded_values = encode_values(values)
    np.testing.assert_array_equal(encoded_values[:, 0], encode_values(values, "linear")[:, 0])
    assert (
        min(
            np.corrcoef(encoded_values[is_inlier, column_index], normal_values[is_inlier, column_index])[0, 1]
            for column_index in range(4)
        )
        > 0.9
    )
    assert encoded_values[is_inlier].std(axis=0).min() > 0.8 and np.abs(encoded_values).max() < 20
    np.testing.assert_allclose(encode_values(values * 1e-4), encoded_values, atol=1e-3)


def test_text_agrees_with_scikit_learn_and_reads_any_script():
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(["Graph", "tree", "node", "edge", f"rare{row}"], 6)) for row in range(40)]
    data = replace(load("circles", size=40), features=None, table=pd.DataFrame({"bio": texts}))
    encoder, oracle = fit_encoder(data), TfidfVectorizer(min_df=2, sublinear_tf=True).fit(texts)
    np.testing.assert_allclose(encoder.transform(data).toarray(), oracle.transform(texts).toarray(), atol=1e-6)
    assert (encoder.feature_names[1], encoder.source_columns[1], data.summary.sparse_features) == (
        "bio: graph",
        "bio",
        True,
    )
    assert encoder.get_raw_values(data, 1).tolist() == [text.count("Graph") for text in texts]
    data = replace(data, table=pd.DataFrame({"bio": ["我爱北京。", "नमस्ते दुनिया", "Привет, мир", None] * 10}))
    assert {"bio: 北京", "bio: नमस्ते", "bio: привет"} <= set(fit_encoder(data).feature_names)


def test_dates_are_encoded_as_numbers_and_keep_their_raw_value():
    dates = pd.Series(pd.date_range("2020-01-01", periods=40, freq="7D")).astype("datetime64[s]")
    data = replace(load("circles", size=40), features=None, table=pd.DataFrame({"joined": dates}))
    encoder, weeks = fit_encoder(data), np.arange(40.0)
    np.testing.assert_allclose(encoder.transform(data)[:, 0], (weeks - 9.5) / weeks[:20].std(), atol=1e-5)
    assert encoder.get_raw_values(data, 0)[1] == pd.Timestamp("2020-01-08")


def test_vocabulary_comes_from_all_rows_unless_set_to_train():
    rows = pd.DataFrame({"title": ["red fox", "red hen", "blue fox", "blue jay"], "size": [1.0, 2, 4, 3]})
    data = load(rows, text="title", label="size").without_labels()
    terms = {
        vocabulary: FeatureEncoder.fit(data, np.arange(2), vocabulary=vocabulary).feature_names
        for vocabulary in ("all", "train")
    }
    assert terms == {"all": ["title: blue", "title: fox", "title: red"], "train": ["title: red"]}
