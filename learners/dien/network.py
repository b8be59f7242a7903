"""DIEN's network: interest extractor, attention, interest evolution, and a head with Dice."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from learners.dien.batches import MATCH_FEATURE_COUNT, DienBatch, ItemBatch
from learners.dien.config import DienConfig
from learners.dien.vocabulary import Vocabulary
from learners.nn.dropout import apply_dropout
from learners.nn.gru import Gates, run_gru
from learners.nn.optimizers import is_large_table, narrow_table
from learners.nn.ragged import gather_rows

INVERSE_TEMPERATURE = 8.0
"""Scales the cosine of a user and an item into a logit."""
CONTEXT_WIDTH = 8
"""The width of the profile's and the hour's embeddings."""


class Dice(nn.Module):
    """g x + (1 − g) β x, with g = σ((x − E[x]) / √(Var[x] + ε)).

    E and Var are running statistics in training too. A batch holds whole histories of one length,
    so its own statistics are not those of the data, and scores would shift at prediction time.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(width))
        self.square = nn.Buffer(torch.ones(width))
        self.batches = nn.Buffer(torch.zeros(()))
        self.beta = nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            sample = x.detach()[::3]
            rate = (1 / self.batches.add_(1)).clamp(min=0.1)
            self.mean.lerp_(sample.mean(0), rate)
            self.square.lerp_(sample.square().mean(0), rate)
        scale = ((self.square - self.mean.square()).clamp(min=0) + 1e-4).rsqrt()
        return _DiceFunction.apply(x, scale, -self.mean * scale, self.beta)


class _DiceFunction(torch.autograd.Function):
    """Written out, since autograd would pass over the activations twice as often."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, scale: Tensor, shift: Tensor, beta: Tensor) -> Tensor:
        g = torch.addcmul(shift, x, scale).sigmoid_()
        slope = torch.addcmul(beta, g, 1 - beta)
        ctx.save_for_backward(x, g, slope, scale * (1 - beta))
        return x * slope

    @staticmethod
    def backward(ctx: Any, d_output: Tensor) -> tuple[Tensor | None, ...]:
        x, g, slope, gate_scale = ctx.saved_tensors
        d_gate = d_output * x
        d_gate.addcmul_(d_gate, g, value=-1)
        d_beta = d_gate.sum(0)
        return d_gate.mul_(g).mul_(gate_scale).addcmul_(d_output, slope), None, None, d_beta


class DienNetwork(nn.Module):
    def __init__(self, config: DienConfig, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.config = config
        self.user_scale = INVERSE_TEMPERATURE if config.auxiliary == "softmax" else 1
        width = 2 * config.dimension
        self.ids = _create_table(len(vocabulary.items), config.dimension)
        self.categories = _create_table(len(vocabulary.categories), config.dimension)
        self.words = _create_table(len(vocabulary.words), width)
        self.actions = _create_table(len(vocabulary.actions), width)
        self.values = _create_table(len(vocabulary.values), CONTEXT_WIDTH)
        self.hours = _create_table(24, CONTEXT_WIDTH)
        self.popularity = nn.Parameter(torch.tensor(0.5))
        self.extractor = Gates(width)
        self.evolution = Gates(width)
        self.attention = nn.Linear(width, width, bias=False)
        inputs = 2 * width + 2 * CONTEXT_WIDTH + config.shortcuts * (width + MATCH_FEATURE_COUNT)
        self.head = nn.Sequential(
            nn.Linear(inputs, 200), Dice(200), nn.Linear(200, 80), Dice(80), nn.Linear(80, 1)
        )
        self.matches = nn.Linear(MATCH_FEATURE_COUNT, 1)

    def list_sparse_tables(self) -> list[nn.Parameter]:
        return [table for table in (self.ids, self.categories, self.words) if is_large_table(table)]

    def embed_items(self, items: ItemBatch) -> Tensor:
        """Return e: the item's and its category's embeddings, plus its title's words'."""
        ids = items.ids
        if self.training and self.config.id_dropout:
            ids = ids * (torch.rand(len(ids), device=ids.device) >= self.config.id_dropout)
        id_vectors = gather_rows(*narrow_table(self.ids, ids))
        category_vectors = gather_rows(*narrow_table(self.categories, items.categories))
        e = torch.cat([id_vectors, category_vectors], dim=1)
        if len(self.words) > 1:
            word_vectors, columns = narrow_table(self.words, items.titles.columns)
            e = e + items.titles._replace(columns=columns).multiply_table(word_vectors)
        return functional.normalize(e) if self.config.auxiliary == "softmax" else e

    def extract_interests(self, e: Tensor, batch: DienBatch) -> tuple[Tensor, Tensor]:
        """Return h_t for every event, and each case's own vector: h_T, plus the history's mean."""
        histories = batch.histories
        events = gather_rows(e, batch.events) + gather_rows(self.actions, batch.actions)
        events = apply_dropout(events, self.config.dropout, self.training)
        h = run_gru(self.extractor(events), self.extractor.state, batch.runs)
        users = gather_rows(h, batch.last_sources) * (histories.lengths > 0)[:, None]
        if self.config.shortcuts:
            weighted_events = gather_rows(events, batch.sources) * batch.recency[:, None]
            users = users.index_add(0, histories.rows, weighted_events)
        if self.config.auxiliary == "softmax":
            users = INVERSE_TEMPERATURE * functional.normalize(users)
        return h, users

    def compute_bias(self, log_counts: Tensor) -> Tensor:
        return self.config.shortcuts * self.popularity * log_counts

    def compute_vector_logits(self, e: Tensor, users: Tensor, batch: DienBatch) -> Tensor:
        """Return cases × candidates of logits from the two vectors alone, as in retrieval."""
        products = (gather_rows(e, batch.candidates) * users[:, None]).sum(2)
        return products + self.compute_bias(batch.matches[:, :, 0])

    def compute_attention(self, h: Tensor, candidates: Tensor, batch: DienBatch) -> Tensor:
        """Return a_t = softmax_t(h_tᵀ W e_a): history cells × candidates."""
        queries = gather_rows(self.attention(candidates), batch.histories.rows)
        logits = (queries * gather_rows(h, batch.sources)[:, None]).sum(2)
        return batch.histories.compute_softmax(logits)

    def evolve_interests(self, h: Tensor, a: Tensor, batch: DienBatch) -> Tensor:
        """Return h'_T for each case and candidate; 0 for a case without a history."""
        sources = batch.sources
        if self.config.gru == "aigru":
            h = (a[:, :, None] * gather_rows(h, sources)[:, None]).flatten(0, 1)
            sources = torch.arange(len(h), device=h.device)
            a = torch.ones_like(a)
        return run_gru(
            self.evolution(h),
            self.evolution.state,
            batch.histories,
            sources=sources,
            attention=a,
            gated=self.config.gru != "agru",
        )

    def forward(
        self, e: Tensor, h: Tensor, users: Tensor, batch: DienBatch
    ) -> tuple[Tensor, Tensor]:
        """Return cases × candidates of logits, and the attention."""
        candidates = gather_rows(e, batch.candidates)
        a = self.compute_attention(h, candidates, batch)
        interest = self.evolve_interests(h, a, batch)
        profiles = gather_rows(self.values, batch.profiles).sum(1)
        side = torch.cat([profiles, gather_rows(self.hours, batch.hours)], 1)
        parts = [interest, candidates, side[:, None].expand(-1, candidates.shape[1], -1)]
        if self.config.shortcuts:
            parts += [(users[:, None] + interest) * candidates, batch.matches]
        logits = self.head(torch.cat(parts, dim=2).flatten(0, 1)).view(batch.candidates.shape)
        if self.config.shortcuts:
            logits = logits + self.matches(batch.matches)[:, :, 0]
        return logits, a


def _create_table(row_count: int, width: int) -> nn.Parameter:
    return nn.Parameter(0.05 * torch.randn(row_count + 1, width))
