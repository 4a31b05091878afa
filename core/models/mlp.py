"""The layer stack shared by the MLP and the GNNs."""

from collections.abc import Callable
from itertools import pairwise

from torch import Tensor, nn

from core.graph.operators import Graph
from core.graph.sparse import Features, take_first_rows
from core.models.dropout import ActivationDropout, Dropout
from core.models.layers import Linear
from core.settings.training import Settings

NORMS = {"none": nn.Identity, "layer": nn.LayerNorm, "batch": nn.BatchNorm1d}
LayerApplier = Callable[[nn.Module, Features], Tensor]  # applies a layer with the subgraph that it needs


class HiddenBlock(nn.Module):
    """One hidden layer: dropout(activation(norm(layer(h) + skip(h)))), where the norm and the skip are optional."""

    def __init__(self, layer: nn.Module, in_channels: int, out_channels: int, settings: Settings) -> None:
        super().__init__()
        self.layer = layer
        self.operators = layer.operators
        self.skip = Linear(in_channels, out_channels, settings) if settings.skip else None
        self.norm = NORMS[settings.norm](out_channels)
        self.activation = ActivationDropout(settings.activation, settings.dropout)

    def forward(self, h: Features, graph: Graph) -> Tensor:
        out = self.layer(h, graph)
        if self.skip is not None:
            out = out + self.skip(take_first_rows(h, len(out)), graph)
        return self.activation(self.norm(out))


class MLP(nn.Module):
    """Hidden blocks followed by an output layer. A GNN subclass sets `layer` to a graph convolution."""

    layer: type[Linear] = Linear
    block: type[HiddenBlock] = HiddenBlock
    one_hop = (
        False  # whether a layer aggregates direct neighbours only; the last layer can then skip unused output rows
    )

    def __init__(self, in_channels: int, out_channels: int, settings: Settings) -> None:
        super().__init__()
        widths = [in_channels, *self.get_hidden_widths(settings), out_channels]
        shapes = list(pairwise(widths))
        *hidden_layers, output_layer = (self.make_layer(depth, *shape, settings) for depth, shape in enumerate(shapes))
        self.hidden = nn.ModuleList(
            self.block(layer, *shapes[index], settings) for index, layer in enumerate(hidden_layers)
        )
        self.output = output_layer
        self.input_dropout = Dropout(settings.input_dropout)

    def get_hidden_widths(self, settings: Settings) -> tuple[int, ...]:
        """Return the output width of each hidden layer."""
        return settings.hidden

    def make_layer(self, depth: int, in_channels: int, out_channels: int, settings: Settings) -> nn.Module:
        """Create the layer at index `depth`, where `len(settings.hidden)` is the output layer."""
        # Skip connections carry a node's own state through the stack, and a linear output layer does not smooth it.
        is_linear = settings.skip and 0 < depth == len(settings.hidden)
        return (Linear if is_linear else self.layer)(in_channels, out_channels, settings)

    def apply_layers(self, x: Features, apply_layer: LayerApplier) -> Tensor:
        """Apply input dropout to `x`, then call `apply_layer(layer, h)` for each layer in turn."""
        h = self.input_dropout(x)
        for layer in self.hidden:
            h = apply_layer(layer, h)
        return apply_layer(self.output, h)

    def forward(self, x: Features, graph: Graph) -> Tensor:
        """Run on the full graph. Mini-batches use the same `apply_layers`, with a separate subgraph per layer."""
        output_graph = graph.last_hop if self.one_hop else graph
        return self.apply_layers(x, lambda layer, h: layer(h, output_graph if layer is self.output else graph))
