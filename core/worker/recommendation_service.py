"""Serves link recommendations from a cached model, so that only the first call is slow."""

import numpy as np

from core.inference.link_predictor import LinkPredictor
from core.inference.predictions import load_fitted_model
from core.storage import lookup
from core.worker import calls

MAX_MATCH_COUNT = 200


def _summarize_nodes(predictor: LinkPredictor, nodes: np.ndarray) -> list[calls.NodeSummary]:
    data, degrees = predictor.data, predictor.graph.degree
    return [
        calls.NodeSummary(
            index=node,
            id=node_id,
            name="" if predictor.display_names[node] == node_id else predictor.display_names[node],
            side="" if data.sides is None else data.side_names[data.sides[node]],
            degree=int(degrees[node]),
        )
        for node, node_id in zip(nodes.tolist(), data.ids[nodes], strict=True)
    ]


class RecommendationService:
    """Handles the calls about a link model, and caches the most recent one."""

    def __init__(self) -> None:
        self._cached_predictor: tuple[object, LinkPredictor] | None = None

    def _get_predictor(self, run_id: str) -> LinkPredictor:
        directory = lookup.find_run_or_study(run_id)
        model_version = directory.id, directory.read_state()  # resuming a run changes its model
        if not self._cached_predictor or self._cached_predictor[0] != model_version:
            self._cached_predictor = None  # release first, so that two models are never in memory at once
            self._cached_predictor = model_version, load_fitted_model(directory).link_predictor
        return self._cached_predictor[1]

    def find_nodes(self, call: calls.FindNodes) -> tuple[list[calls.NodeSummary], int]:
        """Return up to MAX_MATCH_COUNT nodes that match `call.search_text`, and the total match count."""
        predictor = self._get_predictor(call.run_id)
        matches = predictor.search_nodes(call.search_text)
        return _summarize_nodes(predictor, matches[:MAX_MATCH_COUNT]), len(matches)

    def recommend_links(self, call: calls.RecommendLinks) -> list[calls.Recommendation]:
        """Return the `call.top_k` best link targets for `call.node_index`."""
        predictor = self._get_predictor(call.run_id)
        pairs, ranks, scores = predictor.find_top_targets(np.array([call.node_index]), call.top_k)
        targets, reasons = _summarize_nodes(predictor, pairs[:, 1]), predictor.explain_pairs(pairs)
        return list(map(calls.Recommendation, targets, ranks.tolist(), scores.tolist(), reasons))
