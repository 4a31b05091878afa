"""Resolve the user's request into the complete settings of a run."""
