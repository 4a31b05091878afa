"""Model-agnostic explanations by ablation: replace a feature or remove an edge, and predict again."""
