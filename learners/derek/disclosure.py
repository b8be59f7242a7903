"""Measure how well a declared attribute can be predicted from published vectors."""

import numpy as np
import pandas as pd
from sklearn.preprocessing import StandardScaler

from learners import LearnerError
from learners.arrays import to_object_array
from learners.derek import baselines
from learners.derek.attributes import MISSING, Attribute
from learners.derek.metrics import build_prediction_frame, compute_attribute_metrics
from learners.derek.task import FOLD_COUNT, MIN_USERS, assign_folds

MAX_USERS = 20_000


def measure_disclosure(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Return the five-fold metrics of logistic regression, a lower bound on what can be inferred.

    `table` has the columns user, vector, and value, which is that of the attribute `name`.
    """
    table = table.sample(min(MAX_USERS, len(table)), random_state=0)
    attribute = Attribute.from_values(name, to_object_array(table["value"]))
    class_count = len(attribute.classes)
    labels = attribute.encode_values(to_object_array(table["value"]))
    table, labels = table[labels != MISSING], labels[labels != MISSING]
    if len(table) < MIN_USERS:
        raise LearnerError(
            f"Fewer than {MIN_USERS} users have both {name!r} and a published vector: "
            "check its spelling, and that the learner is published."
        )
    vectors = StandardScaler().fit_transform(np.array(table["vector"].tolist()))
    vectors /= np.sqrt(vectors.shape[1])
    folds = assign_folds(to_object_array(table["user"]))
    c = baselines.tune_regularization(vectors, labels, class_count)
    logistic, majority = np.zeros((2, len(labels), class_count))
    for is_held in (folds == index for index in range(FOLD_COUNT)):
        logistic[is_held] = baselines.predict_logistic(
            vectors[~is_held], labels[~is_held], class_count, vectors[is_held], c
        )
        majority[is_held] = baselines.predict_base_rates(
            labels[~is_held], class_count, int(is_held.sum())
        )
    return pd.DataFrame(
        {"attribute": name, "scorer": scorer, "users": len(labels)}
        | compute_attribute_metrics(
            build_prediction_frame(attribute.classes[labels], attribute.classes, probabilities)
        )
        for scorer, probabilities in (("from the vectors", logistic), ("majority class", majority))
    )
