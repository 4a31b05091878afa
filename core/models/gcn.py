"""The graph convolutional network of Kipf and Welling (2017)."""

from torch import Tensor

from core.graph.operators import Graph
from core.graph.sparse import Features, multiply_chain
from core.models.layers import Linear
from core.models.mlp import MLP


class GraphConvolution(Linear):
    """H' = Â H W + b, where Â = D^-1/2 (A + I) D^-1/2.

    H has shape (nodes, in_channels) and W (in_channels, out_channels).
    """

    operators = ("renormalized",)

    def transform(self, h: Features, graph: Graph) -> Tensor:
        return multiply_chain(graph.renormalized, h, self.weight)


class GCN(MLP):
    """A stack of graph convolutions."""

    layer, one_hop = GraphConvolution, True
