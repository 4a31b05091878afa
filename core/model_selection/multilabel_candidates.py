"""The candidates of `compare` for a multi-label task."""

from typing import Any

from core.data.metadata import DatasetSummary

MAX_PER_LABEL_TREE_COUNT = 12  # `trees` grows a tree per label in each round, so with more labels it runs last


def adapt_recipes_to_multilabel(
    recipes: dict[str, dict[str, Any]], data_summary: DatasetSummary
) -> dict[str, dict[str, Any]]:
    """Return the `recipes` for classification, preceded on a graph by the models that read its embedding."""
    if not data_summary.edges:
        return recipes
    embedding_recipes: dict[str, dict[str, Any]] = {
        "stacked": {"model": "stacked"},
        "mlp (embedding)": {
            "model": "mlp",
            "input": "embedding",
            "hidden": (128,),
            "dropout": 0.5,
            "epochs": 300,
            "patience": 40,
        },
    }
    # Degree statistics cannot tell many labels apart, so without features a network reads the embedding instead.
    recipes = {
        name: recipe | ({"input": "embedding"} if recipe.get("input") == "degree" else {})
        for name, recipe in recipes.items()
        if not name.endswith("(degree)")
    }
    has_many_labels = data_summary.classes > MAX_PER_LABEL_TREE_COUNT
    ordered = sorted(recipes.items(), key=lambda item: has_many_labels and item[1]["model"] == "trees")
    return embedding_recipes | dict(ordered)
