"""Fill some unrated cells of each row with what biased matrix factorization predicts."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from learners.arrays import Array, iterate_blocks
from learners.matrices import get_row_indices, replace_values
from learners.retrieval import select_top_columns

RANK = 8
ALS_ROUNDS = 4
RIDGE = 10.0
ALPHA = 10
THETA = 0.16


@dataclass(frozen=True)
class Factors:
    """p(u, i) = μ + b_u + b_i + P_u·Q_i. P_u is solved from the row, so new users have one too."""

    mean: Array
    item_bias: Array
    items: Array

    @classmethod
    def from_stars(cls, stars: sparse.csr_array, rng: np.random.Generator) -> "Factors":
        mean = np.asarray(stars.data.mean(dtype=float))
        factors = cls(
            mean,
            _compute_row_means(stars.T.tocsr(), mean) - mean,
            rng.normal(0, 0.3, (stars.shape[1], RANK)),
        )
        residuals = factors._compute_residuals(stars)
        by_item = residuals.T.tocsr()
        for _ in range(ALS_ROUNDS):
            factors.items[:] = _solve_ridge(by_item, _solve_ridge(residuals, factors.items))
        return factors

    def compute_user_bias(self, stars: sparse.csr_array) -> Array:
        return _compute_row_means(stars, self.mean) - self.mean

    def predict_stars(self, stars: sparse.csr_array) -> Array:
        interactions = _solve_ridge(self._compute_residuals(stars), self.items) @ self.items.T
        return self.mean + self.compute_user_bias(stars)[:, None] + self.item_bias + interactions

    def fill_unrated(self, stars: sparse.csr_array, method: str, count: int) -> sparse.csr_array:
        """TOP_S takes the largest predictions, and DIF_S those nearest the user's mean."""
        parts = []
        for block in iterate_blocks(*stars.shape):
            rows = stars[block]
            p = self.predict_stars(rows)
            priorities = (
                p.copy()
                if method == "top"
                else -abs(p - _compute_row_means(rows, self.mean)[:, None])
            )
            priorities[rows.nonzero()] = -np.inf
            columns, best = select_top_columns(priorities, count)
            cells = np.nonzero(best > -np.inf)[0], columns[best > -np.inf]
            values = (p[cells] / (1 + ALPHA * THETA)).clip(1, 5).astype(np.float32)
            parts.append(rows + sparse.csr_array((values, cells), rows.shape))
        return sparse.vstack(parts, format="csr")

    def _compute_residuals(self, stars: sparse.csr_array) -> sparse.csr_array:
        biases = (
            self.compute_user_bias(stars)[get_row_indices(stars)] + self.item_bias[stars.indices]
        )
        return replace_values(stars, stars.data - self.mean - biases)


def _compute_row_means(stars: sparse.csr_array, default: Array) -> Array:
    counts = np.diff(stars.indptr)
    return np.where(counts, stars.sum(1) / counts.clip(1), default)


def _solve_ridge(residuals: sparse.csr_array, other_factors: Array) -> Array:
    """Return the ridge regression of each row on the other side's factors."""
    outer = (other_factors[:, :, None] * other_factors[:, None, :]).reshape(len(other_factors), -1)
    gram = (replace_values(residuals, np.ones(residuals.nnz)) @ outer).reshape(-1, RANK, RANK)
    return np.linalg.solve(gram + RIDGE * np.eye(RANK), (residuals @ other_factors)[:, :, None])[
        :, :, 0
    ]
