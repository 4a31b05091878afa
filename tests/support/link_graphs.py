"""Small synthetic graphs with learnable link patterns."""

import numpy as np
import pandas as pd

import core


def make_likes_frame(user_count=150, item_count=120, seed=0):
    """Return user-item edges. Each user is in one of six clubs and mostly likes its items. Both ids start at 0."""
    rng = np.random.default_rng(seed)
    is_same_club = np.arange(user_count)[:, None] % 6 == np.arange(item_count) % 6
    return pd.DataFrame(
        np.argwhere(rng.random(is_same_club.shape) < np.where(is_same_club, 0.5, 0.01)), columns=["user", "item"]
    )


def load_likes_graph():
    return core.load(make_likes_frame())


def make_messages_frame(message_count=2500, node_count=200):
    """Return timed edges. Half reply to a recent message; the others go to the currently popular nodes."""
    rng, messages = np.random.default_rng(0), []
    for step in range(message_count):
        if messages and rng.random() < 0.5:
            receiver, sender, _ = messages[-rng.integers(1, min(len(messages), 400) + 1)]
        else:
            sender, receiver = rng.integers(node_count), (step // 40 + rng.integers(20)) % node_count
        messages.append((sender, receiver, 1_700_000_000 + 60 * step))
    return pd.DataFrame(messages, columns=["source", "target", "time"]).query("source != target")


def load_messages_graph():
    return core.load(make_messages_frame())
