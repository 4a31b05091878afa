"""Detect target leakage: features that reveal the label. Only the labels of training rows are read."""

from core.features.leakage.detection import drop_leaks, find_target_leakage, summarize_without_leaks
from core.features.leakage.leak import Leak

__all__ = ["Leak", "drop_leaks", "find_target_leakage", "summarize_without_leaks"]
