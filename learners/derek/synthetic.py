"""Synthetic raters with a planted signal: their plan and age each favour some products."""

import numpy as np
import pandas as pd

from learners.spec import SyntheticDataset

PRODUCT_COUNT = 300
PLANS = ("free", "family", "business")


def generate_rows(seed: int, scale: float) -> dict[str, pd.DataFrame]:
    rng = np.random.default_rng(seed)
    by_plan, by_age = rng.normal(size=(len(PLANS), PRODUCT_COUNT)), rng.normal(size=PRODUCT_COUNT)
    users, ratings = [], []
    for number in range(1, int(800 * scale) + 1):
        plan, age = rng.integers(len(PLANS)), int(rng.integers(16, 66))
        affinity = 0.25 * by_plan[plan] + 0.02 * (age - 40) * by_age
        chosen = np.argsort(-affinity - rng.gumbel(size=PRODUCT_COUNT))[: rng.integers(15, 50)]
        # Stars carry affinity too, which a model of what was rated alone cannot use.
        stars = (3 + 2 * affinity[chosen] + rng.normal(0, 0.7, len(chosen))).round().clip(1, 5)
        ratings += [
            (f"rater-{number}", f"product-{n + 1}", s) for n, s in zip(chosen, stars, strict=True)
        ]
        declared = {"plan": PLANS[plan], "age": age} if number % 4 else {}
        users.append({"user_id": f"rater-{number}", **declared})
    return {
        "ratings": pd.DataFrame(ratings, columns=["user_id", "item_id", "rating"]),
        "users": pd.DataFrame(users),
    }


DATASET = SyntheticDataset(
    generate_rows,
    demo_settings={"attributes": "plan,age"},
    example_queries={
        "inferred_profile": {"user": "rater-4"},
        "audience": {"item": "product-1", "attribute": "plan"},
    },
    test_settings={"attributes": "plan,age"},
    label_columns=("attributes", "names", "values"),
    unknown_queries={"user_id": ["x"]},
)
