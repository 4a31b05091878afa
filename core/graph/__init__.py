"""Computation on graphs: sparse operators, eigenmaps, layouts."""
