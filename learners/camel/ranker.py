"""A listwise MLP that scores each candidate author from their features."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from learners.arrays import Array, iterate_blocks
from learners.camel.data import Corpus
from learners.camel.evidence import EvidenceIndex
from learners.camel.text import Lexicon
from learners.nn.optimizers import step_optimizers

MIN_EPOCHS = 6
MIN_STEPS = 200
BATCH_SIZE = 32
MAX_YEARS = 25


class Ranker(nn.Module):
    def __init__(self, feature_count: int) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(feature_count))
        self.scale = nn.Buffer(torch.ones(feature_count))
        self.layers = nn.Sequential(nn.Linear(feature_count, 48), nn.SiLU(), nn.Linear(48, 1))

    def forward(self, features: Tensor) -> Tensor:
        return self.layers((features - self.mean) / self.scale).squeeze(-1)

    def fit_epochs(self, batches: list[tuple[Tensor, Tensor]]) -> Iterator[float]:
        """Minimize the cross-entropy over each query's candidates, and yield each epoch's loss."""
        sample = torch.cat([features[:, ::10].flatten(0, 1) for features, _ in batches])
        self.mean.copy_(sample.mean(0))
        self.scale.copy_(sample.std(0, correction=0) + 1e-3)
        epoch_count = max(MIN_EPOCHS, -(-MIN_STEPS // len(batches)))
        optimizer = torch.optim.AdamW(self.parameters(), weight_decay=0.2, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, epoch_count * len(batches))
        for _ in range(epoch_count):
            total = torch.zeros((), device=self.mean.device)
            for features, targets in (batches[n] for n in torch.randperm(len(batches)).tolist()):
                loss = -(self(features).log_softmax(1) * targets).sum() / BATCH_SIZE
                total += step_optimizers(loss, optimizer)
                schedule.step()
            yield float(total) / len(batches)


def iterate_ranker_batches(
    corpus: Corpus, tfidf: sparse.csr_array, lexicon: Lexicon, rng: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """Yield queries × candidates of features, and of each candidate's fraction of the true authors.

    A paper's features come from a corpus without it, as those of a new paper do.
    """
    parts_by_width: dict[int, list[tuple[Array, Array]]] = defaultdict(list)
    for training, held_out in _iterate_splits(corpus, rng):
        if not len(held_out := corpus.select_predictable(training, held_out)):
            continue
        history, cases = corpus.split_papers(training, held_out)
        evidence = EvidenceIndex(history, tfidf[training], lexicon.is_word)
        for block in iterate_blocks(len(held_out), sum(history.wrote.shape)):
            queries = cases.queries[block]
            all_targets = cases.authors[block].toarray() / cases.authors[block].sum(1)[:, None]
            similarities = evidence.compute_similarities(tfidf[held_out[block]])
            variants = (
                (np.True_, queries.drop_references()),
                (queries.references.sum(1) > 0, queries),
            )
            for mask, variant in (pair for pair in variants if pair[0].any()):
                candidates, features = evidence.build_candidates(similarities, variant.references)
                targets = np.take_along_axis(all_targets, candidates, axis=1)
                is_usable = mask & targets.any(1)
                parts_by_width[targets.shape[1]].append((features[is_usable], targets[is_usable]))
    for parts in parts_by_width.values():
        features, targets = map(np.concatenate, zip(*parts, strict=True))
        order = rng.permutation(len(targets))
        for rows in (order[n : n + BATCH_SIZE] for n in range(0, len(order), BATCH_SIZE)):
            yield features[rows], targets[rows]


def _iterate_splits(corpus: Corpus, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    """Yield training and held-out papers: by year from the latest, or else by tenths."""
    paper_count = len(corpus.papers)
    remaining = limit = corpus.get_query_limit()
    for year in np.unique(corpus.years[~np.isnan(corpus.years)])[::-1][:MAX_YEARS]:
        training = np.flatnonzero(~(corpus.years >= year))
        if remaining <= 0 or len(training) < paper_count / 5:
            break
        held_out = np.sort(rng.permutation(np.flatnonzero(corpus.years == year))[:remaining])
        remaining -= len(held_out)
        yield training, held_out
    if limit - remaining < min(limit, paper_count) / 3:
        for tenth in np.array_split(rng.permutation(paper_count), 10):
            if remaining > 0:
                yield np.setdiff1d(np.arange(paper_count), tenth), np.sort(tenth[:remaining])
                remaining -= len(tenth)
