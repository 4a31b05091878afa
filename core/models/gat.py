"""The graph attention network of Veličković et al. (2018). It ignores edge weights."""

import torch
from torch import Tensor, nn

from core.graph.operators import Graph
from core.graph.sparse import Features
from core.models.dropout import Dropout
from core.models.layers import Linear, init_weights
from core.models.mlp import MLP
from core.settings.training import Settings


class GraphAttention(Linear):
    """Per head, h'_i = sum_j softmax_j(leaky(a . W h_i + c . W h_j)) W h_j, over i and its neighbours j."""

    operators = ("looped",)

    def __init__(self, in_channels: int, out_channels: int, settings: Settings, head_count: int = 1) -> None:
        super().__init__(in_channels, out_channels, settings)
        self.to_self = init_weights(head_count, out_channels // head_count, settings)
        self.to_neighbour = init_weights(head_count, out_channels // head_count, settings)
        self.dropout = Dropout(settings.dropout)

    def transform(self, h: Features, graph: Graph) -> Tensor:
        z = (h @ self.weight).unflatten(1, self.to_self.shape).transpose(0, 1).contiguous()  # (heads, nodes, width)
        self_scores, neighbor_scores = (torch.stack([self.to_self, self.to_neighbour], 1) @ z.mT).unbind(1)
        return graph.apply_attention(self_scores, neighbor_scores, z, self.dropout).transpose(0, 1).flatten(1)


class GAT(MLP):
    """Hidden layers concatenate their attention heads; the output layer has one head."""

    layer, one_hop = GraphAttention, True

    def get_hidden_widths(self, settings: Settings) -> tuple[int, ...]:
        return tuple(width * settings.heads for width in settings.hidden)

    def make_layer(self, depth: int, in_channels: int, out_channels: int, settings: Settings) -> nn.Module:
        if depth < len(settings.hidden):
            return GraphAttention(in_channels, out_channels, settings, settings.heads)
        return super().make_layer(depth, in_channels, out_channels, settings)
