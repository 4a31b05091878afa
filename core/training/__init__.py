"""The training loop and its estimators."""
