"""Indices for the items, categories, words, actions and profile values of the training data.

Index 0 stands for an unknown value, so a log with newer values can still be scored.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import normalize

from learners.arrays import Array, to_object_array
from learners.dien.data import InteractionLog, ItemCatalog
from learners.key_index import KeyIndex
from learners.matrices import build_incidence_matrix, index_distinct_keys, replace_values
from learners.tokenization import split_words

BAND_COUNT = 10
"""A property with more numeric values than this is divided into this many quantile bands."""


@dataclass(frozen=True)
class EncodedItems:
    """A catalog in a vocabulary's indices. Each array has a last row for an unknown item."""

    ids: Array
    categories: Array
    titles: sparse.csr_array
    counts: Array


@dataclass(frozen=True)
class Vocabulary:
    items: Array
    counts: Array
    """Each item's events, weighted by recency."""
    categories: Array
    words: Array
    idf: Array
    actions: Array
    edges: Array
    """Properties × band edges; NaN for a property that is not banded."""
    values: Array

    @classmethod
    def from_log(cls, log: InteractionLog, uses_titles: bool, half_life: float) -> "Vocabulary":
        items = log.items.table[np.bincount(log.events.item, minlength=len(log.items)) > 0]
        titles = _split_titles(items) if uses_titles else []
        words = index_distinct_keys(titles)
        frequencies = build_incidence_matrix(titles, words).sum(0)
        profiles = log.profiles[log.list_active_users()]
        edges = np.full((profiles.shape[1], BAND_COUNT - 1), np.nan)
        for row, column in zip(edges, profiles.T, strict=True):
            numbers = pd.to_numeric(column[column != ""], errors="coerce")
            if len(set(numbers)) > BAND_COUNT and np.isfinite(numbers).all():
                row[:] = np.quantile(numbers, np.arange(1, BAND_COUNT) / BAND_COUNT)
        event_weights = log.compute_recency_weights(half_life / 3) * log.is_target
        return cls(
            to_object_array(items["item"]),
            np.bincount(log.events.item, event_weights)[items.index],
            to_object_array(sorted(set(items["category"].dropna()))),
            words.keys[frequencies > 1],
            np.log((len(items) + 1) / frequencies[frequencies > 1]),
            log.actions[np.unique(log.interest_log.events.action)],
            edges,
            to_object_array(sorted(set(_format_profile_values(profiles, edges).ravel()))),
        )

    def encode_items(self, catalog: ItemCatalog) -> EncodedItems:
        ids = _encode_keys(self.items, catalog.index.keys)
        words = _split_titles(catalog.table) if len(self.words) else [[]] * len(catalog)
        titles = build_incidence_matrix([*words, []], KeyIndex(self.words))
        if titles.nnz:
            titles = normalize(replace_values(titles, self.idf[titles.indices]))
        categories = _encode_keys(self.categories, catalog.table["category"])
        return EncodedItems(ids, categories, titles, np.append(0, self.counts)[ids])

    def encode_actions(self, log: InteractionLog) -> Array:
        """Return the action of each event of interest."""
        return _encode_keys(self.actions, log.actions)[log.interest_log.events.action]

    def encode_profiles(self, log: InteractionLog) -> Array:
        """Return users × properties, with a last row for an unknown user."""
        values = _format_profile_values(log.profiles, self.edges)
        indices = KeyIndex(self.values).get_indices(values.ravel()) + 1
        return np.pad(indices.reshape(values.shape), ((0, 1), (0, 0)))


def _encode_keys(known_keys: Array, keys: Iterable[Any]) -> Array:
    return np.append(KeyIndex(known_keys).get_indices(keys) + 1, 0)


def _split_titles(items: pd.DataFrame) -> list[list[str]]:
    return [split_words(title) if isinstance(title, str) else [] for title in items["title"]]


def _format_profile_values(profiles: Array, edges: Array) -> Array:
    """Return each cell as its property's index, a colon, and its value or band."""
    values = profiles.copy()
    for index, (column, bounds) in enumerate(zip(values.T, edges, strict=True)):
        if not np.isnan(bounds[0]):
            numbers = pd.to_numeric(column, errors="coerce")
            column[:] = np.where(
                np.isnan(numbers), "", np.searchsorted(bounds, numbers).astype(str)
            )
        column[:] = [f"{index}:{value}" for value in column]
    return values
