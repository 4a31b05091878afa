"""Estimators. Each defines an epoch: gradient steps, an L-BFGS step, a boosting round or a model's update."""
