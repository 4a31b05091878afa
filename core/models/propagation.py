"""Models that decouple transformation from propagation: their propagation steps have no trainable weights."""

from torch import Tensor, nn

from core.graph.operators import Graph
from core.graph.sparse import Features
from core.models.dropout import Dropout
from core.models.layers import Linear
from core.models.linear import Perceptron
from core.models.mlp import MLP
from core.settings.training import Settings


class SmoothedLinear(Linear):
    """H' = Â^K H W + b."""

    def __init__(self, in_channels: int, out_channels: int, settings: Settings) -> None:
        super().__init__(in_channels, out_channels, settings)
        self.hops = settings.hops

    def transform(self, h: Features, graph: Graph) -> Tensor:
        z = h @ self.weight
        for _ in range(self.hops):
            z = graph.renormalized @ z
        return z


class SGC(Perceptron):
    """Simplified graph convolution (Wu et al. 2019): one smoothed linear layer."""

    layer = SmoothedLinear


class APPNP(MLP):
    """Gasteiger, Bojchevski and Günnemann (2019): Z <- (1 - t) Â Z + t H, from Z = H = MLP(X)."""

    def __init__(self, in_channels: int, out_channels: int, settings: Settings) -> None:
        super().__init__(in_channels, out_channels, settings)
        self.hops, self.teleport = settings.hops, settings.teleport

    def forward(self, x: Features, graph: Graph) -> Tensor:
        z = super().forward(x, graph)
        teleport_term = self.teleport * z
        for _ in range(self.hops):
            z = teleport_term.add(graph.renormalized @ z, alpha=1 - self.teleport)
        return z


class RandomPropagation(SmoothedLinear):
    """H' = mean of Â^k drop(H) W over k = 0..K, + b, where `drop` zeroes entire nodes (DropNode)."""

    def __init__(self, in_channels: int, out_channels: int, settings: Settings) -> None:
        super().__init__(in_channels, out_channels, settings)
        self.drop = Dropout(settings.node_dropout, per_row=True)

    def transform(self, h: Features, graph: Graph) -> Tensor:
        total = z = self.drop(h @ self.weight) / (self.hops + 1)
        for _ in range(self.hops):
            total = (graph.renormalized @ total).add_(z)
        return total


class GRAND(MLP):
    """GRAND (Feng et al. 2020): an MLP on randomly propagated features, trained with the consistency loss.

    The paper propagates before applying the first weights. The two commute, and applying the weights first
    propagates fewer columns.
    """

    def make_layer(self, depth: int, in_channels: int, out_channels: int, settings: Settings) -> nn.Module:
        return (Linear if depth else RandomPropagation)(in_channels, out_channels, settings)
