"""Objectives: the loss, metrics, calibration and prediction columns of each kind of target."""
