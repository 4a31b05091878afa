"""Dir-GNN (Rossi et al. 2023), a GNN for directed graphs, with jumping knowledge."""

import torch
from torch import Tensor, nn

from core.graph.operators import Graph
from core.graph.sparse import Features, multiply_chain, take_first_rows
from core.models.layers import Linear, init_weights
from core.models.mlp import MLP, HiddenBlock, LayerApplier
from core.settings.training import Settings


class DirectedConvolution(Linear):
    """H' = S H W + b, with S = D_out^-1/2 A D_in^-1/2 for outgoing edges and its transpose for incoming edges.

    Direction "both" averages the two, each with its own weights. There are no self-loops, so a node's own
    features pass only through a skip connection.
    """

    def __init__(self, in_channels: int, out_channels: int, settings: Settings) -> None:
        super().__init__(in_channels, out_channels, settings)
        self.direction = settings.direction
        self.operators = {"out": ("outgoing",), "in": ("incoming",), "both": ("outgoing", "incoming")}[self.direction]
        self.incoming_weight = init_weights(in_channels, out_channels, settings) if self.direction == "both" else None

    def transform(self, h: Features, graph: Graph) -> Tensor:
        if self.incoming_weight is None:
            return multiply_chain(graph.outgoing if self.direction == "out" else graph.incoming, h, self.weight)
        return (
            multiply_chain(graph.outgoing, h, self.weight) + multiply_chain(graph.incoming, h, self.incoming_weight)
        ) / 2


class L2NormalizedBlock(HiddenBlock):
    """A hidden block whose output rows are L2-normalised."""

    def forward(self, h: Features, graph: Graph) -> Tensor:
        out = super().forward(h, graph)
        return out * (out.square().sum(1, keepdim=True) + 1e-12).rsqrt()


class DirGNN(MLP):
    """Jumping knowledge: a linear output layer reads the element-wise maximum over the last layers of equal width."""

    layer, block = DirectedConvolution, L2NormalizedBlock

    def make_layer(self, depth: int, in_channels: int, out_channels: int, settings: Settings) -> nn.Module:
        return (Linear if 0 < depth == len(settings.hidden) else self.layer)(in_channels, out_channels, settings)

    def apply_layers(self, x: Features, apply_layer: LayerApplier) -> Tensor:
        h = running_max = self.input_dropout(x)
        for depth, layer in enumerate(self.hidden):
            h = apply_layer(layer, h)
            has_same_width = depth and running_max.shape[1] == h.shape[1]
            running_max = torch.maximum(take_first_rows(running_max, len(h)), h) if has_same_width else h
        return apply_layer(self.output, running_max)
