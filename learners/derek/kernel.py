"""Kernel ridge regression on a bounded set of landmark users, and a small layer on its scores.

Leave-one-out scores have a closed form, so the layer learns from scores as unbiased as those of new
users. It sees all attributes' scores at once: what suggests a student also suggests an age.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from sklearn.preprocessing import normalize
from torch import Tensor
from torch.nn import functional

from learners.arrays import State, iterate_blocks
from learners.derek.data import RatingScaler
from learners.derek.network import compute_cross_entropy
from learners.devices import copy_to_device
from learners.matrices import get_row_indices, replace_values
from learners.serialization import dump_matrix, load_matrix

MAX_LANDMARKS = 6500
"""The kernel matrix is quadratic in these users. Only the network learns from the others."""
INVERSE_TEMPERATURE = 3.0
RESIDUAL_WEIGHT = 0.05
RIDGE = 0.2
CROSS_PENALTY = 20.0


@dataclass(frozen=True)
class KernelModel:
    scaler: RatingScaler
    landmarks: sparse.csr_array
    dual: Tensor
    weights: Tensor
    """The layer's, with its bias in the last row."""

    @classmethod
    def fit_landmarks(
        cls, scaler: RatingScaler, stars: sparse.csr_array, labels: Tensor, class_counts: list[int]
    ) -> tuple["KernelModel", Tensor]:
        """Return the model, and the landmarks' own logits, from their leave-one-out scores."""
        targets = []
        for column, count in zip(labels.T, class_counts, strict=True):
            one_hot = functional.one_hot(column + 1, count + 1)[:, 1:].float()
            targets.append(
                (one_hot - one_hot.sum(0) / one_hot.sum().clamp(min=1)) * (column >= 0)[:, None]
            )
        y = torch.cat(targets, dim=1)
        gram = _compute_kernel(scaler, stars, stars, labels.device)
        gram.diagonal().add_(RIDGE)
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram))
        dual = inverse @ y
        inputs = _build_layer_inputs(scaler, stars, y - dual / inverse.diagonal()[:, None])
        weights = _fit_layer(inputs, labels, class_counts)
        return cls(scaler, stars, dual, weights), inputs @ weights

    @classmethod
    def from_state(cls, scaler: RatingScaler, state: State, device: torch.device) -> "KernelModel":
        tensors = (copy_to_device(state[f"kernel.{name}"], device) for name in ("dual", "weights"))
        return cls(scaler, load_matrix(state, "landmarks"), *tensors)

    def get_state(self) -> State:
        return dump_matrix(self.landmarks, "landmarks") | {
            "kernel.dual": self.dual.cpu().numpy(),
            "kernel.weights": self.weights.cpu().numpy(),
        }

    def compute_logits(self, stars: sparse.csr_array) -> Tensor:
        parts = iterate_blocks(stars.shape[0], len(self.dual) // 4)
        scores = [
            _compute_kernel(self.scaler, stars[b], self.landmarks, self.dual.device) @ self.dual
            for b in parts
        ]
        return _build_layer_inputs(self.scaler, stars, torch.cat(scores)) @ self.weights


def _compute_kernel(
    scaler: RatingScaler, rows: sparse.csr_array, others: sparse.csr_array, device: torch.device
) -> Tensor:
    """Return exp(3 (cos − 1)) on TF-IDF rows, plus a fraction of the cosine of rating residuals."""

    def weight_residuals(stars: sparse.csr_array) -> sparse.csr_array:
        residuals, _ = scaler.compute_residuals(stars)
        return normalize(replace_values(stars, residuals.data * np.sqrt(scaler.idf[stars.indices])))

    def compute_cosines(one: sparse.csr_array, other: sparse.csr_array) -> Tensor:
        # A sparse row times a dense table is what embedding_bag does, on every core.
        indices, offsets = (
            copy_to_device(a, device).long() for a in (one.indices, one.indptr[:-1])
        )
        values = copy_to_device(one.data, device)
        tables = (
            copy_to_device(other[n : n + 256].T.toarray(order="C"), device)
            for n in range(0, other.shape[0], 256)
        )
        return torch.cat(
            [
                functional.embedding_bag(indices, t, offsets, mode="sum", per_sample_weights=values)
                for t in tables
            ],
            dim=1,
        )

    kernel = (
        compute_cosines(scaler.compute_tfidf(rows), scaler.compute_tfidf(others))
        .sub_(1)
        .mul_(INVERSE_TEMPERATURE)
        .exp_()
    )
    return kernel.add_(
        compute_cosines(weight_residuals(rows), weight_residuals(others)), alpha=RESIDUAL_WEIGHT
    )


def _build_layer_inputs(scaler: RatingScaler, stars: sparse.csr_array, scores: Tensor) -> Tensor:
    """Return the scores, statistics of the user's ratings, and a 1."""
    rows = get_row_indices(stars)
    counts = np.diff(stars.indptr)
    residuals, biases = scaler.compute_residuals(stars)
    mean_idf, item_means, spread = (
        np.bincount(rows, values, len(counts)) / counts.clip(1)
        for values in (
            scaler.idf[stars.indices] - 3,
            scaler.means[stars.indices] - 3.5,
            abs(residuals.data) - 0.7,
        )
    )
    statistics = np.column_stack(
        [
            np.log1p(counts) - 4,
            2 * biases,
            2 * mean_idf,
            4 * item_means,
            4 * spread,
            np.ones(len(counts)),
        ]
    )
    return torch.cat(
        [10 * scores, copy_to_device(statistics.astype(np.float32), scores.device)], dim=1
    )


def _fit_layer(inputs: Tensor, labels: Tensor, class_counts: list[int]) -> Tensor:
    """A class's weight on its own score is almost free, and those on the others are penalized."""
    total = sum(class_counts)
    cross = inputs.new_zeros(inputs.shape[1] - 1, total, requires_grad=True)
    own, bias = (inputs.new_zeros(n, requires_grad=True) for n in (len(class_counts), total))
    sizes, centre = copy_to_device(np.array(class_counts), inputs.device), inputs[:, :-1].mean(0)

    def build_weights() -> Tensor:
        slopes = cross + torch.eye(*cross.shape, device=cross.device) * own.repeat_interleave(sizes)
        return torch.vstack([slopes, 3 * bias - centre @ slopes])

    def compute_loss() -> Tensor:
        optimizer.zero_grad()
        penalty = (
            CROSS_PENALTY * cross.square().sum() + own.square().sum() + 0.1 * bias.square().sum()
        )
        value = (
            compute_cross_entropy((inputs @ build_weights()).split(class_counts, dim=1), labels)
            + penalty
        ) / len(inputs)
        value.backward()
        return value.detach()

    optimizer = torch.optim.LBFGS([cross, own, bias], max_iter=60, line_search_fn="strong_wolfe")
    optimizer.step(compute_loss)
    return build_weights().detach()
