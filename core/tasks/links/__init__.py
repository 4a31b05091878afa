"""Link prediction: generate candidates for each node, and score them using only the observed edges."""
