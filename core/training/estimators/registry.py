"""Estimator classes, keyed by the name used in the model registry."""

import torch

from core.config.resolution import is_sampled
from core.models.registry import get_model_entry
from core.settings.training import Settings
from core.tasks.levels.base import Problem
from core.training.estimators.base import Estimator, EstimatorInputs
from core.training.estimators.custom import CustomModuleEstimator
from core.training.estimators.gradient import GradientEstimator
from core.training.estimators.lbfgs import LbfgsEstimator
from core.training.estimators.reranker import RerankerEstimator
from core.training.estimators.sampled import SampledEstimator
from core.training.estimators.stacked import StackedEstimator
from core.training.estimators.trees import BoostingEstimator
from core.training.estimators.updates import NonparametricEstimator

ESTIMATORS: dict[str, type[Estimator]] = {
    "gradient": GradientEstimator,
    "solver": LbfgsEstimator,
    "updates": NonparametricEstimator,
    "trees": BoostingEstimator,
    "reranker": RerankerEstimator,
    "stacked": StackedEstimator,
    "own": CustomModuleEstimator,
}


def create_estimator(problem: Problem, settings: Settings, seed: int, device: torch.device) -> Estimator:
    """Create an untrained estimator, which receives the inputs of `problem` but none of its labels."""
    inputs = EstimatorInputs(
        settings,
        problem.level,
        problem.objective,
        problem.x,
        problem.graph,
        seed,
        device,
        problem.inputs.label_column_count,
    )
    return SampledEstimator(inputs) if is_sampled(settings) else ESTIMATORS[get_model_entry(settings).estimator](inputs)
