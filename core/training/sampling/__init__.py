"""Mini-batch training and inference on subgraphs."""
