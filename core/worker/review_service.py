"""Serves review lists and explanations from a cached model, so that only the first call is slow."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from core.data.dataset import Dataset
from core.data.node_lookup import find_row
from core.errors import InputError
from core.inference import prediction_review
from core.inference.fitted_model import FittedModel
from core.inspection.explanations.attributions import GlobalExplanation
from core.inspection.review_list import ReviewList
from core.storage import lookup
from core.storage.run import CHECKPOINT_FILENAME, RESULT_FILENAME, RunDirectory
from core.storage.study import StudyDirectory
from core.worker import calls


def _get_model_version(directory: RunDirectory | StudyDirectory) -> str:
    """Return a string that changes whenever the model in `directory` may have changed."""
    if isinstance(directory, StudyDirectory):
        return str(directory.count_trials())
    file_name = CHECKPOINT_FILENAME if directory.read_state().is_active else RESULT_FILENAME
    path = directory.get_seed_directory() / file_name
    return str(path.stat().st_mtime_ns) if path.exists() else ""


@dataclass
class _CachedReview:
    run_id: str
    model_version: str
    model: FittedModel

    @cached_property
    def training_data(self) -> Dataset | None:
        """The training data, or None if the run stores only its ids and labels and its source files have moved."""
        with suppress(InputError):
            return self.model.training_run.data
        return None

    @cached_property
    def review_list(self) -> ReviewList:
        return prediction_review.build_review_list(self.model, self.training_data or self.model.training_run.label_data)

    @cached_property
    def out_of_fold_list(self) -> ReviewList:
        predictions = prediction_review.predict_out_of_fold(self.model)
        return prediction_review.build_review_list(self.model, self.model.training_run.data, predictions)


class ReviewService:
    """Handles the calls about a node model's predictions, and caches the most recent model."""

    def __init__(self) -> None:
        self._cached_review: _CachedReview | None = None

    def _get_review(self, run_id: str, model_version: str | None = None) -> _CachedReview:
        """Reuse a cached `model_version` even if a newer one exists, so that explanations match the displayed list."""
        cached = self._cached_review if self._cached_review and self._cached_review.run_id == run_id else None
        if cached and model_version == cached.model_version:
            return cached
        directory = lookup.find_run_or_study(run_id)
        if cached and cached.model_version == _get_model_version(directory):
            return cached
        model_version, self._cached_review = _get_model_version(directory), None
        model = prediction_review.load_latest_model(directory, cached.training_data if cached else None)
        if not model.level.has_fixed_samples:
            raise InputError("This model predicts links, so it has no list of nodes to review.")
        self._cached_review = _CachedReview(run_id, model_version, model)
        return self._cached_review

    def list_nodes(self, call: calls.ListNodes) -> calls.NodeList:
        """Return the review list of `call.run_id`, and build its explainer in advance."""
        review = self._get_review(call.run_id)
        with suppress(InputError):  # an explanation request will report this error
            _ = review.model.explainer
        return calls.NodeList(review.model_version, review.review_list, review.model.note)

    def predict_out_of_fold(self, call: calls.PredictOutOfFold) -> ReviewList:
        """Return the review list of `call.run_id` with out-of-fold predictions for the labelled nodes."""
        return self._get_review(call.run_id, call.model_version).out_of_fold_list

    def explain_node(self, call: calls.ExplainNode) -> calls.NodeExplanation:
        """Return the explanation of `call.node_id`, with plot data for its neighbourhood."""
        model = self._get_review(call.run_id, call.model_version).model
        data, explanation = model.training_run.data, model.explain_node(call.node_id, call.class_name)
        neighbor_ids = [attribution.name for attribution in explanation.reasons if attribution.kind == "neighbour"]
        neighborhood_view = prediction_review.build_neighborhood_scene(
            model, find_row(data, call.node_id), data.unique_ids.get_indexer(neighbor_ids).tolist()
        )
        return calls.NodeExplanation(explanation, model.members[0].outcome.summary.best_epoch, neighborhood_view)

    def explain_model(self, call: calls.ExplainModel) -> GlobalExplanation:
        """Return the global explanation of the model of `call.run_id`."""
        return self._get_review(call.run_id, call.model_version).model.global_explanation
