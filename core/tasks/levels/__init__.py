"""Levels: what a sample is, how samples are split, and how a model reads them."""
