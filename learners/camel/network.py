"""Camel's network and its losses."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from learners.camel.batches import TextBatch, Triples
from learners.nn.gru import Gates, run_gru
from learners.nn.optimizers import is_large_table
from learners.nn.ragged import gather_rows

TEMPERATURE = 0.1


class CamelNetwork(nn.Module):
    """f(v) is the mean state of a GRU over v's frozen word vectors; q_u is free, from N(0, 0.01²).

    With term vectors E, f(v) is concatenated with Σ_t tfidf(v, t) E_t, which keeps the rare words
    that a mean over 100 states dilutes.
    """

    def __init__(self, word_vectors: Tensor, term_vectors: Tensor, author_count: int) -> None:
        super().__init__()
        width = word_vectors.shape[1]
        self.words = nn.Embedding.from_pretrained(word_vectors)
        self.gru = Gates(width)
        self.terms = nn.Parameter(term_vectors)
        self.authors = nn.Parameter(0.01 * torch.randn(author_count, width + term_vectors.shape[1]))
        self.bias = nn.Parameter(torch.zeros(()))

    def forward(self, text: TextBatch) -> Tensor:
        inputs = self.gru(self.words(text.words))
        states = run_gru(inputs, self.gru.state, text.cells, sources=text.tokens)
        content = text.cells.sum_cells(states) / text.cells.lengths.clamp(min=1)[:, None]
        if not self.terms.numel():
            return content
        return torch.cat([content, text.terms.multiply_table(self.terms)], dim=1)

    def embed_authors(self, authors: Tensor) -> Tensor:
        """Return q for the distinct authors of a batch."""
        if is_large_table(self.authors):
            return functional.embedding(authors, self.authors, sparse=True)
        return gather_rows(self.authors, authors)

    def compute_skip_gram_loss(self, f: Tensor, q: Tensor, triples: Triples) -> Tensor:
        """−Σ [log σ(f(v)·q_u + b) + log σ(−f(v)·q_u' − b)]"""
        f, positive, negative = _gather_triples(f, q, triples)
        positive_terms = functional.logsigmoid((f * positive).sum(1) + self.bias)
        negative_terms = functional.logsigmoid(-(f * negative).sum(1) - self.bias)
        return -(triples.weights * (positive_terms + negative_terms)).sum()


def compute_metric_loss(f: Tensor, q: Tensor, triples: Triples, margin: float) -> Tensor:
    """Σ max(0, ξ + ‖f(v) − q_u‖² − ‖f(v) − q_u'‖²)"""
    f, positive, negative = _gather_triples(f, q, triples)
    violations = margin + (f - positive).square().sum(1) - (f - negative).square().sum(1)
    return (triples.weights * violations.relu()).sum()


def compute_softmax_loss(f: Tensor, q: Tensor, author_mask: Tensor, triples: Triples) -> Tensor:
    """−Σ log softmax_u(cos(f(v), q_u) / τ), over the authors where `author_mask` is true."""
    padding_bias = torch.where(author_mask, 0.0, -1e4)
    logits = torch.addmm(
        padding_bias, functional.normalize(f) / TEMPERATURE, functional.normalize(q).T
    )
    cells = triples.papers * len(q) + triples.authors
    return -(triples.weights * gather_rows(logits.log_softmax(1).flatten(), cells)).sum()


def _gather_triples(f: Tensor, q: Tensor, triples: Triples) -> tuple[Tensor, Tensor, Tensor]:
    return (
        gather_rows(f, triples.papers),
        gather_rows(q, triples.authors),
        gather_rows(q, triples.negatives),
    )
