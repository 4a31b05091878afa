"""A synthetic multi-label graph: overlapping communities of unequal size."""

import numpy as np
import pandas as pd

import core

LABELS = ("folk", "jazz", "pop", "rock")


def make_multilabel_tables(node_count=300, seed=0):
    """Return edge and node tables. Nodes that share a label link more; `tempo` reveals jazz; a tenth are unlabelled."""
    rng = np.random.default_rng(seed)
    indicators = rng.random((node_count, len(LABELS))) < (0.12, 0.2, 0.3, 0.4)
    indicators[~indicators.any(axis=1), -1] = True
    memberships = indicators / indicators.sum(axis=0) ** 0.5
    sources, targets = np.nonzero(
        np.triu(rng.random((node_count, node_count)) < 0.003 + 9 * memberships @ memberships.T, 1)
    )
    ids = np.array([f"n{index}" for index in range(node_count)])
    nodes = pd.DataFrame(
        {
            "id": ids,
            "tempo": indicators[:, 1] + rng.normal(0, 0.4, node_count),
            "noise": rng.normal(size=node_count),
            "genres": [";".join(np.array(LABELS)[row]) for row in indicators],
        }
    )
    nodes.loc[::10, "genres"] = None
    return pd.DataFrame({"source": ids[sources], "target": ids[targets]}), nodes


def load_multilabel_graph(**arguments):
    edges, nodes = make_multilabel_tables(**arguments)
    return core.load(edges, nodes=nodes, label="genres")
