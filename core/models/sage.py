"""GraphSAGE with the mean aggregator (Hamilton, Ying and Leskovec 2017)."""

from torch import Tensor

from core.graph.operators import Graph
from core.graph.sparse import Features, multiply_chain, take_first_rows
from core.models.layers import Linear, init_weights
from core.models.mlp import MLP
from core.settings.training import Settings


class SageConvolution(Linear):
    """H' = H W + D^-1 A H U + b: one matrix for the node itself, another for the mean of its neighbours."""

    operators = ("mean",)

    def __init__(self, in_channels: int, out_channels: int, settings: Settings) -> None:
        super().__init__(in_channels, out_channels, settings)
        self.neighbour_weight = init_weights(in_channels, out_channels, settings)

    def transform(self, h: Features, graph: Graph) -> Tensor:
        root_features = take_first_rows(h, graph.mean.shape[0])
        return (root_features @ self.weight).add_(multiply_chain(graph.mean, h, self.neighbour_weight))


class GraphSAGE(MLP):
    """A stack of GraphSAGE convolutions."""

    layer, one_hop = SageConvolution, True
