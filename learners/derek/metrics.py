"""Metrics of predicted attributes, overall and for each class."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score, roc_auc_score

from learners.arrays import Array
from learners.evaluation import compute_calibration_error

MIN_BIN_SIZE = 20


def build_prediction_frame(
    true_values: Array, classes: Array, probabilities: Array
) -> pd.DataFrame:
    """Return a row per user. Classes are given by name, because each fold has its own indices."""
    predicted = classes[probabilities.argmax(1)]
    columns = {
        "true": true_values,
        "predicted": predicted,
        "is_correct": predicted == true_values,
        "confidence": probabilities.max(1),
        "true_probability": (probabilities * (classes == true_values[:, None])).sum(1),
    }
    return pd.DataFrame(columns)


def compute_attribute_metrics(predictions: pd.DataFrame) -> dict[str, Any]:
    """Return the metrics of one attribute. The AUC is None unless it has two classes."""
    classes = sorted(set(predictions["true"]))
    true_probabilities = predictions["true_probability"].to_numpy()
    auc = None
    if len(classes) == 2:
        is_first = (predictions["true"] == classes[0]).to_numpy()
        auc = float(
            roc_auc_score(is_first, np.where(is_first, true_probabilities, 1 - true_probabilities))
        )
    return {
        "accuracy": float(predictions["is_correct"].mean()),
        "macro_f1": float(
            f1_score(predictions["true"], predictions["predicted"], labels=classes, average="macro")
        ),
        "auc": auc,
        "log_loss": float(-np.log(true_probabilities.clip(1e-4)).mean()),
        "calibration_error": compute_calibration_error(
            predictions["confidence"].to_numpy(), predictions["is_correct"].to_numpy()
        ),
    }


def compute_reliability_curve(predictions: pd.DataFrame) -> list[tuple[float, float]]:
    """Return the mean confidence and the accuracy in each tenth of confidence with enough users."""
    bins = predictions.groupby(np.minimum(predictions["confidence"] * 10, 9).astype(int))
    return [
        (float(rows["confidence"].mean()), float(rows["is_correct"].mean()))
        for _, rows in bins
        if len(rows) >= MIN_BIN_SIZE
    ]


def compute_class_metrics(predictions: pd.DataFrame, min_confidence: float) -> list[dict[str, Any]]:
    return [
        {
            "class": name,
            "users": len(rows),
            "recall": float(rows["is_correct"].mean()),
            "answered": len(answered := rows[rows["confidence"] >= min_confidence]) / len(rows),
            "wrong_when_answered": float(1 - answered["is_correct"].mean())
            if len(answered)
            else None,
        }
        for name, rows in predictions.groupby("true")
    ]
