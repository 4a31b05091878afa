"""Plans of multiple trials (seeds, comparisons and sweeps), their ranking and ensembling.

The train/test splits and cross-validation folds are in `core.tasks.splitters`.
"""
