"""Inspection of datasets and models for the views: frames, projections, activations and explanations."""
