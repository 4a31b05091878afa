"""Fitted models, training results and exports."""
