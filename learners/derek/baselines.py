"""The majority class and tuned logistic regression, which DEREK is compared with."""

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from learners.arrays import Array

C_VALUES = (0.3, 1.0, 3.0, 10.0, 30.0)
"""Inverse regularization strengths."""


def predict_base_rates(labels: Array, class_count: int, user_count: int) -> Array:
    counts = np.bincount(labels, minlength=class_count) + 0.01
    return np.tile(counts / counts.sum(), (user_count, 1))


def predict_logistic(
    inputs: sparse.csr_array, labels: Array, class_count: int, queries: sparse.csr_array, c: float
) -> Array:
    """Fit on `inputs` and `labels`, and return `queries` × classes of probabilities."""
    probabilities = predict_base_rates(labels, class_count, queries.shape[0])
    if len(set(labels)) > 1:
        # A weight of c on each sample equals the parameter C, which scikit-learn 1.10 renamed.
        model = LogisticRegression(max_iter=300, tol=3e-4)
        model.fit(inputs, labels, sample_weight=np.full(len(labels), c))
        probabilities[:, model.classes_] = model.predict_proba(queries)
    return probabilities / probabilities.sum(1, keepdims=True)


def tune_regularization(inputs: sparse.csr_array, labels: Array, class_count: int) -> float:
    """Return the last of C_VALUES that still lowers the log-loss on every fifth user."""
    is_held = np.arange(len(labels)) % 5 == 0
    best_loss, best_c = np.inf, C_VALUES[0]
    for c in C_VALUES if len(labels) else ():
        probabilities = predict_logistic(
            inputs[~is_held], labels[~is_held], class_count, inputs[is_held], c
        )
        loss = -np.log(probabilities[np.arange(is_held.sum()), labels[is_held]]).mean()
        if loss > best_loss:
            break
        best_loss, best_c = loss, c
    return best_c
