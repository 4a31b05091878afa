"""Small synthetic graphs and node tables for the reading tests."""

import numpy as np
import pandas as pd

MEMBERS = [f"m{index:02d}" for index in range(40)]
TEAMS = {member: ("amber", "teal")[index // 20] for index, member in enumerate(MEMBERS)}


def make_ring_pairs(ids):
    """Return edges from each id to the ids at offsets 1 and 7, cyclically."""
    return [(node, ids[(index + offset) % len(ids)]) for index, node in enumerate(ids) for offset in (1, 7)]


def make_edge_frame(ids):
    return pd.DataFrame(make_ring_pairs(ids), columns=["source", "target"])


def make_node_frame(**columns):
    return pd.DataFrame({"id": MEMBERS, "team": list(TEAMS.values()), **columns})


def make_dag_pairs(node_count):
    """Return edges from each node index to three smaller indices."""
    rng = np.random.default_rng(0)
    return [(node, int(older)) for node in range(3, node_count) for older in rng.choice(node, 3, replace=False)]


def make_random_pairs(ids, edge_count):
    rng = np.random.default_rng(0)
    return [tuple(ids[index] for index in rng.choice(len(ids), 2, replace=False)) for _ in range(edge_count)]


def make_signed_graph():
    """Return edges with weight 1 within two factions and weight -1 between them, and the node table."""
    factions = np.random.default_rng(1).permutation(300) % 2
    pairs = {tuple(sorted(pair)) for pair in make_random_pairs(range(300), 2400)}
    rows = [(source, target, 1 if factions[source] == factions[target] else -1) for source, target in sorted(pairs)]
    nodes = pd.DataFrame({"id": range(300), "faction": np.array(["north", "south"])[factions]})
    return pd.DataFrame(rows, columns=["source", "target", "weight"]), nodes
