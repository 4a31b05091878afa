"""Active learning: selection of the nodes to label next, with a fast model that is refitted on each answer."""
