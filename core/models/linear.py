"""The two linear models. They have the same form of decision boundary and differ in the optimiser."""

from torch import Tensor, nn

from core.graph.operators import Graph
from core.graph.sparse import Features
from core.models.dropout import Dropout
from core.models.layers import Linear
from core.settings.training import Settings


class Perceptron(nn.Module):
    """X W + b: a sigmoid unit for two classes, a softmax layer for more. Trained by gradient descent."""

    layer: type[Linear] = Linear

    def __init__(self, in_channels: int, out_channels: int, settings: Settings) -> None:
        super().__init__()
        self.input_dropout = Dropout(settings.input_dropout)
        self.output = self.layer(in_channels, out_channels, settings)

    def forward(self, x: Features, graph: Graph) -> Tensor:
        return self.output(self.input_dropout(x), graph)


class LogisticRegression(Perceptron):
    """Starts from zero weights; L-BFGS finds the unique minimum of the penalised cross-entropy."""

    def __init__(self, in_channels: int, out_channels: int, settings: Settings) -> None:
        super().__init__(in_channels, out_channels, settings)
        nn.init.zeros_(self.output.weight)
