"""Encode a Dataset's features, columns and edges as model input. Scaling is fitted on training rows only."""

from core.features.encoders.encoder import SCALINGS, FeatureEncoder

__all__ = ["SCALINGS", "FeatureEncoder"]
