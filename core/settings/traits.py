"""Traits of models, tasks and runs. A setting applies to the runs that have its required trait."""

from enum import StrEnum, auto


class Trait(StrEnum):
    """A capability or requirement of a model, a task or a run."""

    # Model traits:
    INPUT = auto()  # takes node features as input
    EPOCHS = auto()
    PATIENCE = auto()  # can overfit, so it supports early stopping and keeps its best epoch
    LEARNING_RATE = auto()
    GRADIENT = auto()
    LAYERS = auto()
    PENALTY = auto()
    GRAPH = auto()  # requires edges; other models process each row independently
    ORDER = auto()
    HEADS = auto()
    HOPS = auto()
    TELEPORT = auto()
    NODE_DROPOUT = auto()
    DIRECTION = auto()
    TREES = auto()
    RERANKS = auto()  # trains on the candidate lists
    READS_LABELS = auto()  # always takes the training labels as trailing input columns
    HEURISTIC = auto()
    PARAMETERS = auto()  # is a custom model, which may take keyword arguments
    BASELINE = auto()  # serves as a reference score
    ONE_HOP = auto()  # each layer aggregates direct neighbours only, so they can be sampled
    # Runs the same sequence of torch operations at every step, so the step can be traced and replayed.
    TRACEABLE = auto()
    # Task traits:
    NODES = auto()  # makes a prediction per node
    CLASSES = auto()  # each sample has exactly one class
    MULTILABEL = auto()  # each sample has any number of labels
    PROBABILITIES = auto()  # predicts a probability per class or label
    REGRESSION = auto()
    PAIRS = auto()
    # Run traits, derived from the other settings:
    EIGENMAP = auto()  # the input includes a spectral embedding
    LAPLACIAN = auto()  # that embedding is a Laplacian eigenmap
    CONSISTENCY = auto()
    CLASS_LOSS = auto()  # trains by gradient descent on predicted probabilities
    LABEL_INPUT = auto()  # is a GNN on a node task
    NEIGHBOR_SAMPLING = auto()  # trains on mini-batches of nodes, whose neighbours can be sampled
    EDGES = auto()  # uses the edges, in its model or its input
