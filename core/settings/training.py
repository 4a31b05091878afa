"""The settings of a run. A setting that does not apply to a model keeps its default, which disables it."""

import json
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PrivateAttr, field_validator

from core import custom_code
from core.settings.declarations import CommaSeparated, DeclaredSettings, declare_setting, format_value
from core.settings.split_syntax import DEFAULT_PERCENTAGES, MATCHED_SPLIT, TIME_SPLIT, normalize_split
from core.settings.traits import Trait

MAX_SEED = 2**31 - 1
EIGENMAP_INPUTS = ("eigenmap", "both", "everything", "embedding")  # values of `input` with a spectral embedding
NEIGHBORHOOD_INPUTS = ("surroundings", "everything")
LayerWidth = Annotated[int, Field(ge=1, le=65_536)]
BatchSize = Annotated[int, BeforeValidator(lambda size: 0 if size == "full" else size)]


class Settings(DeclaredSettings):
    """The task, model, hyperparameters and evaluation protocol of a run."""

    task: Literal["auto", "classify", "multilabel", "regress", "links"] = declare_setting(
        "auto", "Predict a class, several labels, a number or missing links; auto follows the label.", "Model"
    )
    model: str = declare_setting("auto", "auto, a model's name, or your own as FILE.py:NAME or module:NAME.", "Model")
    parameters: tuple[str, ...] = declare_setting(
        (), "Keywords for your own model, such as width=64,depth=2.", "Model", Trait.PARAMETERS
    )

    input: Literal[
        "auto", "features", "eigenmap", "both", "embedding", "degree", "identity", "surroundings", "everything"
    ] = declare_setting("auto", "What the model sees of each node.", "Input", Trait.INPUT)
    dimensions: int = declare_setting(
        16, "How many columns the eigenmap or the embedding has.", "Input", Trait.EIGENMAP, ge=1, le=1024
    )
    laplacian: Literal["normalized", "combinatorial"] = declare_setting(
        "normalized", "The Laplacian that the eigenmap comes from.", "Input", Trait.LAPLACIAN
    )
    scaling: Literal["auto", "linear", "standard", "rows", "none"] = declare_setting(
        "auto", "Standardise columns (auto also tames heavy tails), or make rows sum to 1.", "Input", Trait.INPUT
    )

    shown_labels: float = declare_setting(
        0.0,
        "Give a network the training labels as input, showing this share at a step.",
        "Input",
        Trait.LABEL_INPUT,
        ge=0,
        lt=1,
    )
    edge_weights: Literal["auto", "raw", "none"] = declare_setting(
        "auto", "auto frees the weights of their unit and draws in extreme ones.", "Input", Trait.EDGES
    )
    label_scale: Literal["auto", "plain", "log"] = declare_setting(
        "auto", "The scale that a number is learnt on; auto takes log if it is skewed.", "Input", Trait.REGRESSION
    )
    label_outliers: Literal["ignore", "keep"] = declare_setting(
        "ignore", "Whether isolated extreme labels, such as 999999, are learnt and scored.", "Input", Trait.REGRESSION
    )
    leakage: Literal["all", "columns", "none"] = declare_setting(
        "all", "What is tested for target leakage: all features, plain columns, or nothing.", "Input", Trait.INPUT
    )
    vocabulary: Literal["all", "train"] = declare_setting(
        "all", "The rows that words and categories are collected from.", "Input", Trait.INPUT
    )
    min_rating: str = declare_setting(
        "auto", "The lowest rating that counts as a link: a number, auto or none.", "Input", Trait.PAIRS
    )
    recommend_to: Literal["auto", "first", "second"] = declare_setting(
        "auto", "The end of a two-mode edge that gets recommendations; auto takes the users.", "Input", Trait.PAIRS
    )
    cold_start: bool = declare_setting(
        True, "In a two-mode graph, learn to rank for nodes without edges by their features.", "Input", Trait.RERANKS
    )

    hidden: Annotated[tuple[LayerWidth, ...], CommaSeparated] = declare_setting(
        (16,), "The width of each hidden layer, such as 64,64.", "Network", Trait.LAYERS, max_length=128
    )
    activation: Literal["relu", "sigmoid", "tanh", "elu"] = declare_setting(
        "relu", "The function applied by hidden units.", "Network", Trait.LAYERS
    )
    skip: bool = declare_setting(
        False, "Add each layer's input to its output; helps deep networks.", "Network", Trait.LAYERS
    )
    norm: Literal["none", "layer", "batch"] = declare_setting(
        "none", "Normalise each row's hidden units, or each unit.", "Network", Trait.LAYERS
    )
    order: int = declare_setting(
        2, "The order of the Chebyshev filters: hops per layer.", "Network", Trait.ORDER, ge=0, le=64
    )
    heads: int = declare_setting(
        8, "Attention heads; each has a hidden layer's width.", "Network", Trait.HEADS, ge=1, le=64
    )
    hops: int = declare_setting(2, "How many times to spread along the edges.", "Network", Trait.HOPS, ge=0, le=256)
    teleport: float = declare_setting(
        0.1, "The share that returns to its source at a hop.", "Network", Trait.TELEPORT, ge=0, le=1
    )
    heuristic: Literal["adamic-adar", "common-neighbours", "jaccard", "resource-allocation"] = declare_setting(
        "adamic-adar", "How shared neighbours are counted.", "Network", Trait.HEURISTIC
    )
    direction: Literal["both", "out", "in"] = declare_setting(
        "both", "Gather along a node's edges out, its edges in, or both.", "Network", Trait.DIRECTION
    )
    bias: bool = declare_setting(True, "Give each unit a bias.", "Network", Trait.GRADIENT)
    init: Literal["glorot", "uniform", "normal"] = declare_setting(
        "glorot", "The first weights: Glorot, torch's uniform, or standard normal.", "Network", Trait.GRADIENT
    )

    leaves: int = declare_setting(24, "The leaves of each tree, at most.", "Trees", Trait.TREES, ge=2, le=4096)
    leaf_rows: int = declare_setting(10, "Training rows in a leaf, at least.", "Trees", Trait.TREES, ge=1)
    column_share: float = declare_setting(
        0.3, "The share of columns that a tree may use.", "Trees", Trait.TREES, gt=0, le=1
    )
    cuts: Literal["best", "random"] = declare_setting(
        "best", "Try every cut of a column, or one at random.", "Trees", Trait.TREES
    )

    epochs: int = declare_setting(
        200, "Passes over the training rows, at most.", "Training", Trait.EPOCHS, ge=1, le=10_000_000
    )
    lr: float = declare_setting(
        0.01, "The learning rate: the size of each step.", "Training", Trait.LEARNING_RATE, gt=0, le=1e12
    )
    optimizer: Literal["adam", "sgd"] = declare_setting(
        "adam", "How gradients become steps.", "Training", Trait.GRADIENT
    )
    loss: Literal["cross-entropy", "squared"] = declare_setting(
        "cross-entropy", "How predicted probabilities are scored.", "Training", Trait.CLASS_LOSS
    )
    batch_size: BatchSize = declare_setting(
        0, "Training rows per step; 0 is all of them.", "Training", Trait.GRADIENT, ge=0
    )
    neighbours: Annotated[tuple[Annotated[int, Field(ge=0, le=1_000_000)], ...], CommaSeparated] = declare_setting(
        (10, 5, 3, 1),
        "Neighbours sampled at each hop, the last number repeating; 0 uses the whole graph.",
        "Training",
        Trait.NEIGHBOR_SAMPLING,
        min_length=1,
        max_length=129,
    )
    patience: int = declare_setting(
        0,
        "Stop after this many epochs with no better validation score; 0 never stops.",
        "Training",
        Trait.PATIENCE,
        ge=0,
    )
    lr_changes: Annotated[tuple[str, ...], CommaSeparated] = declare_setting(
        (), "New learning rates from given epochs on, such as 50:0.001.", "Training", Trait.LEARNING_RATE
    )

    weight_decay: float = declare_setting(
        0.0, "The L2 pull on the weights.", "Regularisation", Trait.GRADIENT, ge=0, le=1000
    )
    decay_layers: Literal["all", "first"] = declare_setting(
        "all", "The layers that weight decay acts on.", "Regularisation", Trait.LAYERS
    )
    penalty: float = declare_setting(
        1.0, "The L2 penalty: 1/C in scikit-learn.", "Regularisation", Trait.PENALTY, ge=0, le=1e9
    )
    dropout: float = declare_setting(
        0.0, "The share of hidden units dropped.", "Regularisation", Trait.LAYERS, ge=0, lt=1
    )
    input_dropout: float = declare_setting(
        0.0, "The share of inputs dropped.", "Regularisation", Trait.GRADIENT, ge=0, lt=1
    )
    node_dropout: float = declare_setting(
        0.0, "The share of whole nodes dropped before spreading.", "Regularisation", Trait.NODE_DROPOUT, ge=0, lt=1
    )
    averaging: float = declare_setting(
        0.0,
        "Judge and keep a running mean of the weights; 0.99 spans 100 epochs.",
        "Regularisation",
        Trait.LAYERS,
        ge=0,
        lt=1,
    )
    consistency: float = declare_setting(
        0.0, "The weight of GRAND's loss: noisy passes should agree on all nodes.", "Regularisation", Trait.LAYERS, ge=0
    )
    samples: int = declare_setting(2, "Noisy passes per step.", "Regularisation", Trait.CONSISTENCY, ge=1, le=32)
    temperature: float = declare_setting(
        0.5, "Lower sharpens what the passes must agree on.", "Regularisation", Trait.CONSISTENCY, ge=0.01, le=1
    )

    split: str = declare_setting(
        "auto",
        "Shares such as 60/20/20; own; each; or time, group, matched or random, with optional shares.",
        "Evaluation",
    )
    split_time: str | None = declare_setting(
        None, "The column that orders the samples in a split by time (default: inferred).", "Evaluation"
    )
    split_group: str | None = declare_setting(
        None, "The column whose equal values stay within one split (default: inferred).", "Evaluation"
    )
    score: Literal[
        "auto", "accuracy", "loss", "auc", "average_precision", "balanced_accuracy", "macro_f1", "micro_f1", "r2",
        "rmse", "mae", "ndcg_at_10", "recall_at_10", "mrr", "hits_at_100",
    ] = declare_setting("auto", "The validation score that picks the epoch and ranks runs.", "Evaluation")  # fmt: skip
    positive: str | None = declare_setting(
        None, "The class that precision and recall are about (default: the rarer of two).", "Evaluation", Trait.CLASSES
    )
    threshold: float | None = declare_setting(
        None,
        "The probability that flags a label, or the positive class (default: chosen on validation rows, if needed).",
        "Evaluation",
        Trait.PROBABILITIES,
        gt=0,
        lt=1,
    )
    calibrate: bool = declare_setting(
        True, "Fit the confidence to the validation rows.", "Evaluation", Trait.PROBABILITIES
    )
    class_order: Literal["rows", "names"] = declare_setting(
        "rows", "The order in which classes get random draws; rows ignores their names.", "Evaluation", Trait.CLASSES
    )
    weights: Literal["best", "last"] = declare_setting(
        "best", "Keep the weights of the best validation epoch, or of the last.", "Evaluation"
    )
    seed: int = declare_setting(0, "Seeds the weights, the dropout and the split.", "Evaluation", ge=0, le=MAX_SEED)
    seeds: int = declare_setting(1, "How many seeds to run, counting up from seed.", "Evaluation", ge=1, le=1000)
    split_seed: int | None = declare_setting(
        None, "Give every seed this one split (default: a split per seed).", "Evaluation", ge=0, le=MAX_SEED
    )
    folds: int = declare_setting(
        1,
        "Cross-validate in this many folds of the non-test rows. Each seed trains one, so seeds defaults to this.",
        "Evaluation",
        Trait.NODES,
        ge=1,
    )
    threads: int | None = declare_setting(
        None, "Threads for one trial (default: by the data's size).", "Evaluation", ge=1, le=256
    )
    device: str = declare_setting("auto", "auto, cpu, cuda or cuda:N.", "Evaluation")

    # A custom module or module factory. It is set only from the user's own Python call and is never stored.
    _module: Any = PrivateAttr(None)

    @property
    def module(self) -> Any:
        return self._module

    def attach_module(self, module: Any) -> Self:
        """Return a copy that holds `module`, a custom torch module or module factory."""
        settings = self.model_copy()
        settings._module = module
        return settings

    @field_validator("model")
    @classmethod
    def _resolve_model_reference(cls, model: str) -> str:
        return custom_code.resolve_reference(model.strip())

    @field_validator("parameters", mode="before")
    @classmethod
    def _parse_parameters(cls, parameters: Any) -> tuple[str, ...]:
        """Parse `parameters` into NAME=VALUE strings. For a repeated name, the last value is used."""
        if isinstance(parameters, Mapping):
            parameters = [
                f"{name}={value if isinstance(value, str) else json.dumps(value, default=str)}"
                for name, value in parameters.items()
            ]
        items = re.split(r",(?=\s*\w+=)", format_value(parameters))
        matches = [re.fullmatch(r"([^\W\d]\w*)=(.+)", str(item).strip()) for item in items if item]
        if not all(matches):
            raise ValueError("a list of NAME=VALUE, such as width=64,depth=2")
        return tuple({match[1]: match[0] for match in matches if match}.values())

    @field_validator("device")
    @classmethod
    def _validate_device(cls, device: str) -> str:
        if not re.fullmatch(r"auto|cpu|cuda(:\d{1,2})?", device := device.strip().lower()):
            raise ValueError("auto, cpu, cuda or cuda:N")
        return device

    @field_validator("split", mode="before")
    @classmethod
    def _normalize_split(cls, split: Any) -> str:
        return normalize_split(split)

    @field_validator("min_rating", mode="before")
    @classmethod
    def _normalize_min_rating(cls, rating: Any) -> str:
        if not re.fullmatch(r"auto|none|-?(\d+\.?\d*|\.\d+)", text := format_value(rating).strip().lower()):
            raise ValueError("auto, none or a number")
        return text

    @field_validator("neighbours")
    @classmethod
    def _validate_neighbors(cls, fanouts: tuple[int, ...]) -> tuple[int, ...]:
        if 0 in fanouts and len(fanouts) > 1:
            raise ValueError("numbers above 0, such as 10,5; or 0 alone, for the whole graph")
        return fanouts

    @field_validator("lr_changes")
    @classmethod
    def _validate_lr_changes(cls, changes: tuple[str, ...]) -> tuple[str, ...]:
        for change in changes:
            match = re.fullmatch(r"\d+:((\d+\.?\d*|\.\d+)(e[-+]?\d+)?)", change)
            if not match or not 0 < float(match[1]) <= 1e12:
                raise ValueError("a list of EPOCH:RATE with rates above 0, such as 50:0.001,80:0.0001")
        return changes

    @property
    def split_method(self) -> str:
        """The method that `split` names, such as "time", or "" if it names none."""
        return method if (method := self.split.partition(" ")[0]) in DEFAULT_PERCENTAGES else ""

    @property
    def split_percentages(self) -> str:
        """The percentages in `split`, or the defaults for rows if it is only a method."""
        return DEFAULT_PERCENTAGES.get(self.split) or self.split.split()[-1]

    @property
    def split_fractions(self) -> tuple[float, float, float]:
        """The train, validation and test fractions of a `split` that is given as percentages."""
        train, *held_out = (float(part) / 100 for part in self.split_percentages.split("/"))
        validation, test = ([0.0, 0.0, *held_out])[-2:]
        return train, validation, test

    @property
    def splits_by_time(self) -> bool:
        return self.split_method == TIME_SPLIT

    @property
    def lacks_matched_test(self) -> bool:
        """Whether the split says that no labelled sample resembles the unlabelled ones enough to be tested."""
        return self.split_method == MATCHED_SPLIT and not self.split_fractions[2]

    @property
    def lr_schedule(self) -> dict[int, float]:
        """`lr_changes` as a mapping from the first epoch to its learning rate."""
        return {int(epoch): float(rate) for epoch, rate in (change.split(":") for change in self.lr_changes)}

    def get_fanouts(self, hop_count: int) -> tuple[int, ...]:
        """Return `neighbours` with exactly `hop_count` entries, repeating the last one if needed."""
        return (self.neighbours + self.neighbours[-1:] * hop_count)[:hop_count]

    def get_lr(self, epoch: int) -> float:
        """Return the learning rate at `epoch`, according to `lr` and `lr_changes`."""
        return max([(-1, self.lr), *(change for change in self.lr_schedule.items() if change[0] <= epoch)])[1]

    @property
    def all_seeds(self) -> range:
        return range(self.seed, self.seed + self.seeds)
