"""Adapt a custom torch module to the `model(x, graph)` interface."""

import copy
import inspect
from typing import Any

from torch import Tensor, nn

from core import custom_code
from core.errors import InputError
from core.graph.operators import Graph
from core.graph.sparse import Features
from core.models.dropout import Dropout
from core.settings.training import Settings


def load_module_factory(settings: Settings) -> Any:
    """Return the custom module or its factory, after checking that it accepts `settings.parameters`."""
    if settings.module is None and not custom_code.is_reference(settings.model):
        raise InputError("model custom needs a module passed from Python. Name yours as FILE.py:NAME.", "model")
    factory = custom_code.load_reference(settings.model) if settings.module is None else settings.module
    name = custom_code.strip_directory(settings.model)
    if isinstance(factory, nn.Module):
        if settings.parameters:
            raise InputError(f"{name} is already built, so it takes no parameters. Name its class.", "parameters")
        return factory
    try:
        inspect.signature(factory).bind(0, 0, **custom_code.parse_keywords(settings.parameters))
    except TypeError as error:
        call_arguments = ", ".join(["inputs", "outputs", *settings.parameters])
        field = "parameters" if settings.parameters else "model"
        raise InputError(f"{name} cannot be called with ({call_arguments}): {error}.", field) from None
    return factory


def _build_module(in_channels: int, out_channels: int, settings: Settings) -> nn.Module:
    factory = load_module_factory(settings)
    if isinstance(factory, nn.Module):
        return copy.deepcopy(factory)
    module = factory(in_channels, out_channels, **custom_code.parse_keywords(settings.parameters))
    if not isinstance(module, nn.Module):
        raise InputError(
            f"{custom_code.strip_directory(settings.model)} must give a torch module, not {module!r:.40}.", "model"
        )
    return module


class CustomModel(nn.Module):
    """Calls `module(x)`, or `module(x, edge_index)` if its `forward` requires two arguments, as in PyG."""

    def __init__(self, in_channels: int, out_channels: int, settings: Settings, reset_weights: bool) -> None:
        """A given module is copied, never modified. `reset_weights` reinitialises the copy, for later seeds."""
        super().__init__()
        self.module = _build_module(in_channels, out_channels, settings)
        if reset_weights:
            for submodule in self.module.modules():
                getattr(submodule, "reset_parameters", lambda: None)()
        arguments = inspect.signature(self.module.forward).parameters.values()
        self.uses_graph = sum(argument.default is argument.empty for argument in arguments) > 1
        self.accepts_edge_index = any(
            argument.name == "edge_index"
            and (argument.default is not argument.empty or argument.kind == argument.KEYWORD_ONLY)
            for argument in arguments
        )
        self.input_dropout = Dropout(settings.input_dropout)

    def forward(self, x: Features, graph: Graph | None) -> Tensor:
        x = self.input_dropout(x)
        if self.uses_graph and graph is None:
            raise InputError("This module's forward takes edges, and the data has none.", "model")
        if self.accepts_edge_index and graph:
            out = self.module(x, edge_index=graph.edge_index)
        else:
            out = self.module(x, graph.edge_index) if self.uses_graph and graph else self.module(x)
        return out[:, None] if out.ndim == 1 else out
