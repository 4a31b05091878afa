"""Components of the Nodes view."""
