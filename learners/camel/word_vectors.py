"""Train word vectors on the papers' text with the shared skip-gram."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional

from learners import devices
from learners.arrays import Array, flatten_lists, to_object_array
from learners.nn.optimizers import RowAdagrad, step_optimizers
from learners.nn.sampling import draw_stratified_fractions, find_weighted_indices
from learners.nn.skip_gram import SkipGram, SkipGramBatch, collate_skip_gram
from learners.tokenization import split_words
from learners.trainer import Trainer, split_batches

MAX_WORDS = 200_000
WINDOW = 4
"""The contexts on each side of a word."""
SUBSAMPLING_THRESHOLD = 1e-4
"""A word with frequency f above this is kept with probability √(threshold / f), as in word2vec."""
BATCH_SIZE = 2048
NEGATIVE_COUNT = 256
MIN_STEPS = 30
INVERSE_TEMPERATURE = 8.0
LEARNING_RATE = 0.2


class _TokenStream(NamedTuple):
    """The subsampled tokens of all texts, concatenated."""

    tokens: Tensor
    texts: Tensor
    """The index of each token's text."""
    cumulative_weights: Tensor
    """For drawing negatives, by each word's count to the power 3/4."""
    fixed_shapes: bool

    def collate_batch(self, positions: Tensor) -> SkipGramBatch:
        distances = torch.arange(1, WINDOW + 1, device=positions.device)
        neighbours = positions[:, None] + torch.cat([-distances, distances])
        neighbours = neighbours.clamp(0, len(self.tokens) - 1)
        centres = self.tokens[positions].long()
        is_same_text = self.texts[neighbours] == self.texts[positions, None]
        contexts = torch.where(is_same_text, self.tokens[neighbours], centres[:, None])
        fractions = draw_stratified_fractions(NEGATIVE_COUNT, positions.device)
        weights = self.cumulative_weights
        negatives = find_weighted_indices(weights, fractions * weights[-1:])
        negative_rows = positions.new_zeros(2 * WINDOW)
        return collate_skip_gram(
            centres, contexts, negative_rows, negatives[None], len(weights), self.fixed_shapes
        )


def train_word_vectors(
    texts: Array, dimension: int, seed: int, device: torch.device
) -> tuple[Array, Tensor]:
    """Return the most frequent words, and their unit vectors after a row of zeros for padding."""
    rng = np.random.default_rng(seed)
    text_indices, occurrences = flatten_lists(map(split_words, texts), object)
    tokens, vocabulary = pd.factorize(occurrences)
    counts = np.bincount(tokens)
    order = np.argsort(-counts, kind="stable")
    tokens = np.argsort(order)[tokens]
    counts = counts[order]
    keep_rates = np.sqrt(SUBSAMPLING_THRESHOLD * len(tokens) / counts)
    keep_rates[MAX_WORDS:] = 0
    # A small corpus is not subsampled further than to the steps that it needs.
    keep_rates *= max(1, MIN_STEPS * BATCH_SIZE / (keep_rates.clip(max=1) @ counts))
    is_kept = rng.random(len(tokens)) < keep_rates[tokens]
    kept_counts = (counts * keep_rates.clip(max=1))[:MAX_WORDS]
    stream = _TokenStream(
        torch.from_numpy(tokens[is_kept]).int(),
        torch.from_numpy(text_indices[is_kept]).int(),
        torch.from_numpy((kept_counts**0.75).cumsum()),
        devices.uses_fixed_shapes(device),
    )
    network = SkipGram(len(kept_counts), dimension, "softmax", INVERSE_TEMPERATURE).to(device)
    optimizer = RowAdagrad(network.parameters(), LEARNING_RATE)
    stream, data_device = devices.store_dataset(stream, device)
    trainer = Trainer(
        network,
        [optimizer],
        stream.collate_batch,
        lambda batch: step_optimizers(network(batch), optimizer),
        data_device,
    )
    token_count = len(stream.tokens)
    batch_count = min(token_count, max(MIN_STEPS, token_count // BATCH_SIZE))
    batches = split_batches(rng.permutation(token_count), batch_count)
    trainer.run_epoch(zip(devices.copy_to_device(batches, data_device)))
    vectors = functional.normalize(network.x.detach())
    return to_object_array(vocabulary[order[:MAX_WORDS]]), functional.pad(
        vectors, (0, 0, 1, 0)
    ).cpu()
