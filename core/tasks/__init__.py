"""Prediction tasks: classification, regression and link prediction.

`registry` and `metrics` import neither torch nor numpy.
"""
