"""The fast model used for active learning: logistic regression on node embeddings."""

import warnings
from dataclasses import replace

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

from core.active_learning.embeddings import QueryEmbeddings
from core.active_learning.rounds import CrossValidationScore
from core.data.dataset import Dataset
from core.data.metadata import TEST
from core.settings.training import Settings
from core.tasks.metrics import METRICS
from core.tasks.objectives.classification import Classification
from core.tasks.registry import CLASSIFY, format_metric_name

MAX_RANDOM_LABEL_COUNT = 5000  # actively selected labels are always used in addition
MIN_SCORED_LABEL_COUNT, FOLD_COUNT = 10, 5
INVERSE_REGULARIZATION = 10.0  # the inverse of scikit-learn's alpha
type Classifier = LogisticRegression | OneVsRestClassifier


class QueryModel:
    """Logistic regression, fitted on construction to the labels of `data`."""

    def __init__(self, data: Dataset, embeddings: QueryEmbeddings) -> None:
        self.data, self.embeddings = data, embeddings
        is_selected = np.zeros(len(data), bool) if data.target.is_selected is None else data.target.is_selected
        self.random_rows = np.random.default_rng(0).permutation(np.flatnonzero(data.target.is_labelled & ~is_selected))[
            :MAX_RANDOM_LABEL_COUNT
        ]
        self.train_rows = np.concatenate([self.random_rows, np.flatnonzero(data.target.is_labelled & is_selected)])
        self._model = self._fit_classifier(self.train_rows)

    def embed_rows(self, rows: np.ndarray) -> np.ndarray:
        """Return the embeddings of `rows` in the dimensions that the model uses."""
        return self.embeddings.get_rows(rows, len(self.train_rows))

    def _fit_classifier(self, rows: np.ndarray) -> Classifier | None:
        if len(np.unique(labels := self.data.target.values[rows], axis=0)) < 2:
            return None
        classifier = LogisticRegression(alpha=1 / INVERSE_REGULARIZATION)
        classifier = OneVsRestClassifier(classifier) if self.data.target.is_multilabel else classifier
        with warnings.catch_warnings(action="ignore"):  # scikit-learn warns about many classes for few rows
            return classifier.fit(self.embed_rows(rows), labels)

    def _compute_probabilities(self, model: Classifier | None, rows: np.ndarray) -> np.ndarray:
        probabilities = np.zeros((len(rows), len(self.data.classes)))
        if model and len(rows):
            columns = model.predict_proba(self.embed_rows(rows))  # a single label gets two, as a binary class does
            probabilities[:, model.classes_[: probabilities.shape[1]]] = columns[:, -probabilities.shape[1] :]
        return probabilities

    def predict_probabilities(self, rows: np.ndarray) -> np.ndarray | None:
        """Return class probabilities for `rows`, shape (rows, classes), or None until two classes have labels."""
        return self._compute_probabilities(self._model, rows) if self._model else None

    def compute_cv_score(self) -> CrossValidationScore | None:
        """Cross-validate on the randomly sampled labels; None if there are too few.

        Actively selected labels are in the training set of every fold.
        """
        if len(self.random_rows) < MIN_SCORED_LABEL_COUNT or not self._model:
            return None
        folds = np.arange(len(self.random_rows)) % FOLD_COUNT
        probabilities = np.zeros((len(self.random_rows), len(self.data.classes)))
        for fold in range(FOLD_COUNT):
            held_out_rows = self.random_rows[folds == fold]
            probabilities[folds == fold] = self._compute_probabilities(
                self._fit_classifier(np.setdiff1d(self.train_rows, held_out_rows)), held_out_rows
            )
        y_true = self.data.target.values[self.random_rows]
        objective = Classification.fit(self.data.target, self.train_rows, Settings())
        class_counts = np.bincount(y_true)
        summary = replace(self.data.summary, imbalance=class_counts.max() / class_counts[class_counts > 0].min())
        metric = METRICS[CLASSIFY.get_defaults(summary)["score"]]
        scorer = objective.create_scorer(y_true, np.full(len(y_true), TEST), torch.device("cpu"))
        value = scorer.score_outputs(objective.to_outputs(probabilities))["test"].get(metric.name)
        name = format_metric_name(metric, None if objective.positive is None else objective.classes[objective.positive])
        return None if value is None else CrossValidationScore(name, value, len(y_true))
