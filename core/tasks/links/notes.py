"""Notes for the user on how a link model was evaluated."""

from collections.abc import Iterator

from core.data.dataset import Dataset
from core.data.metadata import SPLIT_NAMES
from core.settings.training import Settings
from core.tasks.links.holdout import EdgeHoldout
from core.tasks.links.ratings import find_low_ratings
from core.tasks.links.scorer import RankingSet


def iter_evaluation_notes(
    data: Dataset, settings: Settings, holdout: EdgeHoldout, ranking_sets: dict[int, RankingSet]
) -> Iterator[str]:
    """Yield notes on the graph's ratings, sides, direction and timestamps, and on the sampling of `ranking_sets`."""
    graph = holdout.full_graph
    pair_space = graph.pair_space
    if data.edges and (low_ratings := find_low_ratings(data.edges, settings.min_rating)):
        yield low_ratings.note
    if pair_space.is_bipartite and data.sides is None:
        yield (
            "The graph has two sides (it is bipartite), as inferred from having no odd cycle. Only pairs across "
            "them are tested and proposed. If that is wrong, set two_mode false."
        )
    elif data.sides is not None and not graph.directed:
        source_side = data.sides[pair_space.sources[0]]
        yield (
            f"For each of side {data.side_names[source_side]!r}, it ranks those of side "
            f"{data.side_names[1 - source_side]!r}."
        )
    if graph.directed:
        yield "The edges are directed, so it predicts whom each node links to. If they are not, set directed false."
    if graph.timed:
        yield (
            "It learns from the past and is tested on what came next. Only new pairs count, with a target that had "
            "already appeared: a repeat of an old pair is evidence, and is neither tested nor proposed."
        )
    elif data.summary.timed:
        yield "The edges are split at random and their times are not used, so the model sees both past and future."
    for split_index, ranking_set in list(ranking_sets.items())[-1:]:
        if (sample_size := len(ranking_set.candidate_lists.sources)) < (
            population_size := ranking_set.candidate_lists.population_size
        ):
            yield (
                f"The ranking scores are of a random {sample_size:,} of the {population_size:,} nodes with "
                f"{SPLIT_NAMES[split_index]} edges."
            )
