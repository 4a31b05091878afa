"""Graph algorithms for link prediction: the observed graph, similarity measures and candidate generation."""
