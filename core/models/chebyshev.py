"""Graph convolution with Chebyshev filters (Defferrard, Bresson and Vandergheynst 2016)."""

from torch import Tensor

from core.graph.operators import Graph
from core.graph.sparse import Features
from core.models.layers import Linear
from core.models.mlp import MLP
from core.settings.training import Settings


class ChebyshevConvolution(Linear):
    """H' = sum of T_k(L) H W_k over k = 0..order, + b, where L = -D^-1/2 A D^-1/2 and T_k = 2 L T_k-1 - T_k-2."""

    def __init__(self, in_channels: int, out_channels: int, settings: Settings) -> None:
        super().__init__(in_channels, out_channels, settings, block_count=settings.order + 1)
        self.out_channels = out_channels

    def transform(self, h: Features, graph: Graph) -> Tensor:
        # Clenshaw's recurrence sums the series from its last term, so only the low-dimensional H W_k are propagated.
        *terms, total = (h @ self.weight).split(self.out_channels, dim=1)
        previous: Tensor | float = 0.0
        for k in reversed(range(len(terms))):
            total, previous = terms[k].sub(graph.normalized @ total, alpha=2 if k else 1).sub_(previous), total
        return total if terms else total.clone()


class ChebNet(MLP):
    """A stack of Chebyshev convolutions."""

    layer = ChebyshevConvolution
