"""Heads: they read the outputs of a level's samples from the node embeddings of an encoder."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from core.graph.operators import Graph
from core.graph.sparse import Features
from core.models.mlp import MLP
from core.settings.training import Settings


@dataclass(frozen=True)
class PairBatch:
    """The input of a pair head: the features of all nodes, and the pairs to score."""

    node_features: Features
    endpoints: Tensor
    is_training_negative: Tensor  # (rows, 1): marks the training non-edges, which are resampled at every step

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.endpoints), self.node_features.shape[1]

    def __getitem__(self, rows: Tensor) -> "PairBatch":
        return replace(
            self,
            endpoints=self.endpoints.index_select(0, rows),
            is_training_negative=self.is_training_negative.index_select(0, rows),
        )


class InnerProductHead(nn.Module):
    """score(u, v) = z_u . z_v, where Z = encoder(X). On a GCN, the graph autoencoder of Kipf and Welling (2016).

    The last entry of `settings.hidden` is the embedding size.
    """

    def __init__(self, encoder_class: type[MLP], in_channels: int, settings: Settings) -> None:
        super().__init__()
        *hidden, embedding_size = settings.hidden or (16,)
        self.encoder = encoder_class(in_channels, embedding_size, settings.model_copy(update={"hidden": tuple(hidden)}))

    def embed_pairs(self, pairs: PairBatch, graph: Graph) -> Tensor:
        """Return the element-wise product z_u * z_v for each of `pairs`, with shape (rows, embedding size)."""
        z, endpoints = self.encoder(pairs.node_features, graph), pairs.endpoints
        if self.training:  # resample the negatives, since the model would memorise fixed ones
            endpoints = torch.where(pairs.is_training_negative, torch.randint_like(endpoints, len(z)), endpoints)
        return z.index_select(0, endpoints[:, 0]) * z.index_select(0, endpoints[:, 1])

    def forward(self, pairs: PairBatch, graph: Graph) -> Tensor:
        return self.embed_pairs(pairs, graph).sum(1, keepdim=True)
