"""The extracted ratings and declared attributes, and the item statistics of the training data."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import normalize

from learners.arrays import Array, Tables, flatten_lists, to_object_array
from learners.key_index import KeyIndex
from learners.matrices import get_row_indices, replace_values

MAX_ITEMS = 20_000
"""Only this many of the most rated items are read."""


@dataclass(frozen=True)
class Ratings:
    users: Array
    items: Array
    values: sparse.csr_array
    """Users × items, on the original scale. A stored 0 is a rating."""
    attributes: dict[str, Array]
    """For each declared attribute, each user's value as text, or an empty string."""

    @classmethod
    def from_tables(cls, tables: Tables) -> "Ratings":
        ratings = tables["ratings"]
        profiles = tables["attributes"]
        users = KeyIndex(sorted({*ratings["user"], *profiles["user"]}))
        rows, item_keys = flatten_lists(ratings["items"], object)
        columns, items = pd.factorize(item_keys, sort=True)
        matrix = sparse.csr_array(
            (
                flatten_lists(ratings["ratings"], np.float32)[1],
                (users.get_indices(ratings["user"])[rows], columns),
            ),
            (len(users), len(items)),
        )
        rows, names = flatten_lists(profiles["names"], object)
        values = flatten_lists(profiles["values"], object)[1]
        profile_users = users.get_indices(profiles["user"])[rows]
        attributes = {name: np.full(len(users), "", object) for name in sorted(set(names))}
        for name, column in attributes.items():
            column[profile_users[names == name]] = values[names == name]
        return cls(users.keys, to_object_array(items), matrix, attributes)

    def __getitem__(self, users: Array) -> "Ratings":
        attributes = {name: column[users] for name, column in self.attributes.items()}
        return Ratings(self.users[users], self.items, self.values[users], attributes)


@dataclass(frozen=True)
class RatingScaler:
    """Maps any rating scale to 1–5 stars, on the items of the training data."""

    items: Array
    bounds: Array
    idf: Array
    means: Array
    """Each item's mean stars, shrunk towards the mean of all."""

    @classmethod
    def from_ratings(cls, ratings: Ratings) -> "RatingScaler":
        counts = np.bincount(ratings.values.indices, minlength=len(ratings.items))
        kept = np.sort(
            np.argsort(-counts, kind="stable")[: min(MAX_ITEMS, np.count_nonzero(counts))]
        )
        idf = np.log((1 + len(ratings.users)) / (1 + counts[kept])) + 1
        scaler = cls(
            ratings.items[kept], np.quantile(ratings.values.data, [0, 1]), idf, np.zeros(0)
        )
        stars = scaler.scale_ratings(ratings)
        return replace(scaler, means=(stars.sum(0) + 10 * stars.data.mean()) / (counts[kept] + 10))

    def scale_ratings(self, ratings: Ratings) -> sparse.csr_array:
        """Return users × known items of stars."""
        low, high = self.bounds
        columns = self._item_index.get_indices(ratings.items)[ratings.values.indices]
        stars = (5 - 4 * (high - ratings.values.data) / (high - low or 1)).clip(1, 5)
        is_known = columns >= 0
        cells = get_row_indices(ratings.values)[is_known], columns[is_known]
        return sparse.csr_array(
            (stars[is_known].astype(np.float32), cells), (len(ratings.users), len(self.items))
        )

    def compute_tfidf(self, stars: sparse.csr_array) -> sparse.csr_array:
        return normalize(replace_values(stars, stars.data * self.idf[stars.indices]))

    def compute_residuals(self, stars: sparse.csr_array) -> tuple[sparse.csr_array, Array]:
        """Return the stars minus their item's mean and their user's bias, and those biases."""
        rows = get_row_indices(stars)
        differences = stars.data - self.means[stars.indices]
        biases = np.bincount(rows, differences, stars.shape[0]) / (np.diff(stars.indptr) + 5)
        return replace_values(stars, differences - biases[rows]), biases

    @cached_property
    def _item_index(self) -> KeyIndex:
        return KeyIndex(self.items)
