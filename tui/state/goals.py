"""The user's goal in opening files. It determines the prompts, and where the Model screen opens."""

from enum import Enum


class Goal(Enum):
    """A goal, with its on-screen title and description."""

    PREDICT = "Predict a column…", "Open your files, and predict a class or a number for each node or row."
    RECOMMEND = "Recommend links…", "Open your edges, and find each node's likeliest new links."
    LABEL = "Label from nothing…", "Open your files, and answer for the few nodes that teach a model most."

    def __init__(self, title: str, description: str) -> None:
        self.title, self.description = title, description
