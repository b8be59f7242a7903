"""Skip-gram, for the nodes on metapath2vec's walks and for the words of Camel's papers."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from learners.nn.ragged import find_unique_indices, gather_rows


class SkipGramBatch(NamedTuple):
    nodes: Tensor
    """Each node of the batch once. `centres`, `contexts` and `negatives` are indices into it."""
    centres: Tensor
    contexts: Tensor
    """Centres × contexts."""
    mask: Tensor
    """False for a context that is the centre itself, which is also how contexts are padded."""
    negative_rows: Tensor
    """For each column of `contexts`, the row of `negatives` that it is compared with."""
    negatives: Tensor
    """Node labels × draws. For the logistic loss, the draws of all centres are concatenated."""


def collate_skip_gram(
    centres: Tensor, contexts: Tensor, negative_rows: Tensor, negatives: Tensor, node_count: int,
    fixed_shapes: bool,
) -> SkipGramBatch:  # fmt: skip
    """Return a batch from node indices below `node_count`."""
    parts = centres, contexts.flatten(), negatives.flatten()
    unique = find_unique_indices(torch.cat(parts), node_count, fixed_shapes)
    centre_rows, context_rows, drawn_rows = unique.inverse.split([len(part) for part in parts])
    return SkipGramBatch(
        unique.values,
        centre_rows,
        context_rows.view_as(contexts),
        contexts != centres[:, None],
        negative_rows,
        drawn_rows.view_as(negatives),
    )


class SkipGram(nn.Module):
    """For a centre u, a context v, and negatives n of v's label, the loss is

    logistic:  −log σ(x_u·c_v) − Σ_n log σ(−x_u·c_n)
    softmax:   −log [ e^{s cos(x_u, x_v)} / (e^{s cos(x_u, x_v)} + Σ_n e^{s cos(x_u, x_n)}) ]

    where s is `inverse_temperature`. Gradients are sparse.
    """

    def __init__(
        self,
        node_count: int,
        dimension: int,
        loss: Literal["softmax", "logistic"],
        inverse_temperature: float,
    ) -> None:
        super().__init__()
        self.loss = loss
        self.inverse_temperature = inverse_temperature
        self.x = nn.Parameter(0.1 * torch.randn(node_count, dimension))
        self.trained = nn.Buffer(torch.zeros(node_count))
        """1 for each node whose x has been in a positive pair."""
        if loss == "logistic":
            self.c = nn.Parameter(torch.zeros(node_count, dimension))

    def forward(self, batch: SkipGramBatch) -> Tensor:
        """Return the loss, summed over the pairs of `batch`."""
        x = functional.embedding(batch.nodes, self.x, sparse=True)
        self.trained.index_fill_(0, gather_rows(batch.nodes, batch.centres), 1)
        if self.loss == "softmax":
            self.trained.index_fill_(0, gather_rows(batch.nodes, batch.contexts.flatten()), 1)
            c = functional.normalize(x)
            centres = self.inverse_temperature * gather_rows(c, batch.centres)
            # Cosines are bounded, so the sum cannot overflow.
            scores = centres @ gather_rows(c, batch.negatives.flatten()).T
            negative_terms = scores.exp_().unflatten(1, batch.negatives.shape).sum(2).log()
        else:
            c = functional.embedding(batch.nodes, self.c, sparse=True)
            centres = gather_rows(x, batch.centres)
            negatives = gather_rows(c, batch.negatives).unflatten(1, (len(centres), -1))
            negative_terms = functional.softplus((negatives * centres[:, None]).sum(3)).sum(2).T
        positive = (gather_rows(c, batch.contexts) * centres[:, None]).sum(2)
        negative = negative_terms.index_select(1, batch.negative_rows)
        if self.loss == "softmax":
            losses = functional.softplus(negative - positive)
        else:
            losses = functional.softplus(-positive) + negative
        return (losses * batch.mask).sum()
