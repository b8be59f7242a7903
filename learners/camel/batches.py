"""Camel's papers and authorships as tensors, and the batches that are built from them."""

from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from learners.arrays import Array
from learners.camel.config import CamelConfig
from learners.matrices import get_row_indices
from learners.nn.dropout import apply_dropout
from learners.nn.ragged import (
    Segments,
    SparseBatch,
    SparseRows,
    find_unique_indices,
    gather_rows,
    pack_segments,
)
from learners.nn.sampling import draw_fractions, scale_to_indices


class TextBatch(NamedTuple):
    cells: Segments
    """A row per paper, and a cell per token."""
    words: Tensor
    """Each word of the batch once."""
    tokens: Tensor
    """For each cell, its index in `words`."""
    terms: SparseBatch
    """The papers' TF-IDF rows."""


class TextTensors(NamedTuple):
    tokens: Tensor
    """Papers × word indices, padded with 0."""
    lengths: Tensor
    terms: SparseRows
    word_count: int

    @classmethod
    def from_arrays(cls, tokens: Array, terms: sparse.csr_array) -> "TextTensors":
        lengths = torch.from_numpy(np.count_nonzero(tokens, axis=1))
        word_count = int(tokens.max(initial=0)) + 1
        return cls(torch.from_numpy(tokens), lengths, SparseRows.from_csr(terms), word_count)

    def collate_batch(
        self, papers: Tensor, token_capacity: int | None = None, term_capacity: int | None = None
    ) -> TextBatch:
        cells = pack_segments(self.lengths[papers], token_capacity)
        indices = cells.get_indices(papers * self.tokens.shape[1])
        tokens = gather_rows(self.tokens.view(-1), indices).long()
        words = find_unique_indices(tokens, self.word_count, token_capacity is not None)
        terms = self.terms.take_rows(papers, term_capacity)
        return TextBatch(cells, words.values, words.inverse, terms)


class Triples(NamedTuple):
    """A row of the batch, an author near that paper, a negative author, and the triple's weight."""

    papers: Tensor
    authors: Tensor
    negatives: Tensor
    weights: Tensor


class TripleSampler(NamedTuple):
    wrote: SparseRows
    authorship_keys: Tensor
    """paper × author_count + author for every authorship, in ascending order."""
    indirect_authors: Tensor
    """Each paper's indirect authors, repeated by their co-occurrence count."""
    indirect_starts: Tensor
    indirect_counts: Tensor
    mean_indirect_count: float
    author_count: int

    @classmethod
    def from_matrices(cls, wrote: sparse.csr_array, indirect: sparse.csr_array) -> "TripleSampler":
        """Both matrices are papers × authors."""
        counts = indirect.sum(1).astype(int)
        authors = np.repeat(indirect.indices, indirect.data.astype(int))
        return cls(
            SparseRows.from_csr(wrote),
            torch.from_numpy(np.sort(get_row_indices(wrote) * wrote.shape[1] + wrote.indices)),
            torch.from_numpy(np.pad(authors, (0, 1))),
            torch.from_numpy(counts.cumsum() - counts),
            torch.from_numpy(counts),
            max(float(counts.mean()), 1),
            wrote.shape[1],
        )

    def sample_direct(self, papers: Tensor, capacity: int | None = None) -> Triples:
        """Return a triple for every author of `papers`."""
        own = self.wrote.take_rows(papers, capacity)
        return self._add_negatives(papers, own.cells.rows, own.columns, own.values)

    def sample_indirect(self, papers: Tensor, count_per_paper: int) -> Triples:
        """Draw indirect authors, weighted so that the loss is proportional to that of all pairs."""
        rows = torch.arange(len(papers), device=papers.device).repeat(count_per_paper)
        counts = self.indirect_counts[papers[rows]]
        offsets = scale_to_indices(draw_fractions(len(rows), papers.device), counts)
        drawn = self.indirect_authors[self.indirect_starts[papers[rows]] + offsets]
        # A paper without indirect authors has weight 0, and must add no author to the batch.
        first_authors = self.wrote.columns[self.wrote.starts[papers[rows]]]
        authors = torch.where(counts > 0, drawn, first_authors).long()
        return self._add_negatives(papers, rows, authors, counts / self.mean_indirect_count)

    def _add_negatives(
        self, papers: Tensor, rows: Tensor, authors: Tensor, weights: Tensor
    ) -> Triples:
        """A triple whose negative is an author of the paper gets weight 0."""
        negatives = torch.randint(self.author_count, rows.shape, device=rows.device)
        keys = papers[rows] * self.author_count + negatives
        nearest = torch.searchsorted(self.authorship_keys, keys) % len(self.authorship_keys)
        weights = weights * ((self.authorship_keys[nearest] != keys) & (negatives != authors))
        return Triples(rows, authors, torch.where(weights > 0, negatives, authors), weights)


class PaperBatch(NamedTuple):
    text: TextBatch
    authors: Tensor
    """Each author of the triples once. The triples hold indices into it."""
    author_mask: Tensor
    """False for padding in `authors`."""
    direct: Triples
    indirect: Triples


class PaperDataset(NamedTuple):
    texts: TextTensors
    sampler: TripleSampler
    paper_weights: Tensor
    config: CamelConfig

    def collate_batch(
        self,
        papers: Tensor,
        token_capacity: int | None,
        term_capacity: int | None,
        author_capacity: int | None,
    ) -> PaperBatch:
        text = self.texts.collate_batch(papers, token_capacity, term_capacity)
        dropout = self.config.term_dropout
        term_weights = apply_dropout(text.terms.values, dropout) * (1 - dropout)
        text = text._replace(terms=text.terms._replace(values=term_weights))
        direct = self.sampler.sample_direct(papers, author_capacity)
        indirect = self.sampler.sample_indirect(papers, self.config.walk_pairs)
        parts = direct.authors, direct.negatives, indirect.authors, indirect.negatives
        authors = find_unique_indices(
            torch.cat(parts), self.sampler.author_count, author_capacity is not None
        )
        indices = authors.inverse.split([len(part) for part in parts])
        weights = self.paper_weights[papers]
        direct_weights = direct.weights * weights[direct.papers]
        indirect_weights = self.config.gamma * indirect.weights * weights[indirect.papers]
        return PaperBatch(
            text,
            authors.values,
            authors.mask,
            Triples(direct.papers, indices[0], indices[1], direct_weights),
            Triples(indirect.papers, indices[2], indices[3], indirect_weights),
        )
