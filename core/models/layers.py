"""The linear layer and the weight initialisation that all models use.

A model is a torch module, built as `Model(in_channels, out_channels, settings)` and called as
`model(x, graph)`. It returns logits for each row of x; for two classes, only the logit of the second.
"""

import torch
from torch import Tensor, nn

from core.graph.operators import Graph
from core.graph.sparse import Features
from core.settings.training import Settings


def init_weights(in_channels: int, out_channels: int, settings: Settings, block_count: int = 1) -> nn.Parameter:
    """Create a parameter of shape (in_channels, out_channels * block_count), initialised by `settings.init`."""
    values = torch.empty(in_channels, out_channels * block_count)
    if settings.init == "normal":
        return nn.Parameter(values.normal_())
    bound = (6 / (in_channels + out_channels)) ** 0.5 if settings.init == "glorot" else in_channels**-0.5
    return nn.Parameter(values.uniform_(-bound, bound))


class Linear(nn.Module):
    """H W + b. Graph layers subclass it and override `transform`, which computes H W."""

    # Names of the Graph operators that the layer uses for one hop; mini-batches sample from them.
    operators: tuple[str, ...] = ()

    def __init__(self, in_channels: int, out_channels: int, settings: Settings, block_count: int = 1) -> None:
        super().__init__()
        self.weight = init_weights(in_channels, out_channels, settings, block_count)
        self.bias = None
        if settings.bias:
            initial_bias = (
                init_weights(in_channels, out_channels, settings)[0].detach().clone()
                if settings.init != "glorot"
                else None
            )
            self.bias = nn.Parameter(torch.zeros(out_channels) if initial_bias is None else initial_bias)

    def transform(self, h: Features, graph: Graph) -> Tensor:
        """Return the output for `h`, of shape (nodes, in_channels), without the bias."""
        return h @ self.weight

    def forward(self, h: Features, graph: Graph) -> Tensor:
        out = self.transform(h, graph)
        return out if self.bias is None else out.add_(self.bias)
