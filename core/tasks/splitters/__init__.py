"""Splitters: they assign labelled samples to the train, validation and test splits.

A `Splitter` knows only arrays with one entry per sample, so every level can use it.
"""

from core.tasks.splitters.base import GivenSplitter, KFoldSplitter, Splitter, StratifiedSplitter, split_stratified
from core.tasks.splitters.group import GroupSplitter
from core.tasks.splitters.matched import MatchedSplitter
from core.tasks.splitters.rows import compute_class_ranks, create_splitter, split_rows
from core.tasks.splitters.temporal import TimeSplitter

__all__ = [
    "GivenSplitter",
    "GroupSplitter",
    "KFoldSplitter",
    "MatchedSplitter",
    "Splitter",
    "StratifiedSplitter",
    "TimeSplitter",
    "compute_class_ranks",
    "create_splitter",
    "split_rows",
    "split_stratified",
]
