"""Handles the calls that a worker receives. A response that is a Plan has yet to be executed."""

from contextlib import suppress
from dataclasses import replace
from functools import singledispatchmethod
from pathlib import Path
from typing import Any

from core.active_learning.rounds import LabellingRound
from core.config.label_statistics import prepare_and_summarize
from core.config.request import Request
from core.config.suggestion import Suggestion
from core.data.dataset import Dataset
from core.data.metadata import ProgressCallback
from core.datasets import netzschleuder
from core.datasets.loader import load_source
from core.errors import InputError
from core.inference.export.catalog import export_artifact
from core.inference.predictions import save_new_predictions
from core.inspection.dataset_report import build_dataset_report
from core.inspection.explanations.attributions import GlobalExplanation
from core.inspection.preview import build_preview
from core.inspection.review_list import ReviewList
from core.io.writers import check_table_path
from core.model_selection import plan_builder, race
from core.model_selection.plan import Plan
from core.model_selection.resumption import build_resume_plan
from core.settings.source import Source
from core.storage import lookup, stored_data
from core.storage.locks import WorkerLock
from core.storage.run import RunDirectory
from core.worker import calls
from core.worker.recommendation_service import RecommendationService
from core.worker.review_service import ReviewService


def _get_file_signatures(data: Dataset) -> list[tuple[int, int]]:
    return [
        (file.stat().st_mtime_ns, file.stat().st_size) for file in map(Path, data.provenance.files) if file.exists()
    ]


class RequestHandler:
    """Dispatches each Call to its handler, and caches the most recent dataset and model."""

    def __init__(self, worker_lock: WorkerLock, on_progress: ProgressCallback) -> None:
        self._worker_lock, self._on_progress = worker_lock, on_progress
        self._recommendation_service = RecommendationService()
        self._cached_dataset: tuple[Source, list[tuple[int, int]], Dataset] | None = None
        self._review_service = ReviewService()
        self._active_learner: Any = None

    def _load_dataset(self, source_values: dict[str, Any]) -> Dataset:
        """Load the dataset, reusing the cached one if its source and its files are unchanged."""
        source = Source.from_values(source_values)
        if not self._cached_dataset or self._cached_dataset[:2] != (
            source,
            _get_file_signatures(self._cached_dataset[2]),
        ):
            self._cached_dataset = None
            data = load_source(source, self._on_progress)
            self._cached_dataset = source, _get_file_signatures(data), data
        return self._cached_dataset[2]

    @singledispatchmethod
    def handle_call(self, call: object) -> Any:
        """Return the response to `call`."""
        raise TypeError(f"{type(call).__name__} is not a registered Call type.")

    @handle_call.register
    def _describe_dataset(self, call: calls.DescribeDataset) -> calls.DatasetDescription:
        data = self._load_dataset(call.source)
        report = build_dataset_report(data)
        with suppress(InputError):  # the default split may not fit the data; starting a run reports that error
            report = replace(report, outline=prepare_and_summarize(data, Request())[1])
        return calls.DatasetDescription(
            stored_data.get_source_settings(data) or call.source, report, build_preview(data)
        )

    @handle_call.register
    def _select_model(self, call: calls.SelectModel) -> Suggestion | None:
        data, summary = prepare_and_summarize(self._load_dataset(call.request.source), call.request)
        return race.select_model(data, call.request, summary)

    @handle_call.register
    def _start_training(self, call: calls.StartTraining) -> Plan:
        # Release the cached models to free memory for training.
        self._review_service = ReviewService()
        self._recommendation_service = RecommendationService()
        self._active_learner = None
        if call.data_run_id:
            data = stored_data.load_training_dataset(lookup.find_run(call.data_run_id), self._on_progress)
        else:
            data = self._load_dataset(call.request.source)
        plan, summary = plan_builder.build_plan(
            data, call.request, call.kind, call.name, call.vary, call.predictions_path
        )
        plan_builder.create_plan_directories(
            plan, summary, self._worker_lock, call.paced, call.request.preset, call.config_path
        )
        return plan

    @handle_call.register
    def _resume_training(self, call: calls.ResumeTraining) -> Plan:
        plan = build_resume_plan(
            lookup.find_run_or_study(call.run_id), self._worker_lock, call.changes, self._on_progress
        )
        if call.paced and isinstance(plan.directory, RunDirectory):
            plan.directory.update_control(paced=True)
        return plan

    @handle_call.register
    def _export_artifact(self, call: calls.ExportArtifact) -> str:
        return export_artifact(lookup.find_run_or_study(call.run_id), call.artifact, call.path)

    @handle_call.register
    def _predict_dataset(self, call: calls.PredictDataset) -> list[str]:
        return save_new_predictions(lookup.find_run_or_study(call.run_id), call.source, call.path, call.allow_drift)

    @handle_call.register
    def _list_nodes(self, call: calls.ListNodes) -> calls.NodeList:
        return self._review_service.list_nodes(call)

    @handle_call.register
    def _predict_out_of_fold(self, call: calls.PredictOutOfFold) -> ReviewList:
        return self._review_service.predict_out_of_fold(call)

    @handle_call.register
    def _explain_node(self, call: calls.ExplainNode) -> calls.NodeExplanation:
        return self._review_service.explain_node(call)

    @handle_call.register
    def _explain_model(self, call: calls.ExplainModel) -> GlobalExplanation:
        return self._review_service.explain_model(call)

    @handle_call.register
    def _compute_labelling_round(self, call: calls.GetLabellingRound) -> LabellingRound:
        from core.active_learning.active_learner import ActiveLearner  # scikit-learn takes a second to import

        data = self._load_dataset(call.source)
        answers_path = check_table_path(call.answers_path, data.provenance.files, updates_answers=True)
        if not self._active_learner or self._active_learner.data is not data:
            self._active_learner = ActiveLearner(data)
        return self._active_learner.compute_round(answers_path, call.displayed_ids)

    @handle_call.register
    def _list_networks(self, call: calls.ListNetworks) -> list[str]:
        return netzschleuder.fetch_catalog()

    @handle_call.register
    def _describe_network(self, call: calls.DescribeNetwork) -> dict[str, Any]:
        return netzschleuder.fetch_metadata(call.name)

    @handle_call.register
    def _find_nodes(self, call: calls.FindNodes) -> tuple[list[calls.NodeSummary], int]:
        return self._recommendation_service.find_nodes(call)

    @handle_call.register
    def _recommend_links(self, call: calls.RecommendLinks) -> list[calls.Recommendation]:
        return self._recommendation_service.recommend_links(call)
