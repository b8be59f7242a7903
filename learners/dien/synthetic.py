"""Synthetic shoppers with a planted signal: each mostly moves to a slightly higher product id."""

import numpy as np
import pandas as pd

from learners.spec import SyntheticDataset

CATEGORIES = (
    "Camping Baking Cycling Painting Gardening Chess Running Knitting Fishing Coffee".split()
)
CATEGORY_SIZE = 30


def generate_rows(seed: int, scale: float) -> dict[str, pd.DataFrame]:
    rng = np.random.default_rng(seed)
    product_count = len(CATEGORIES) * CATEGORY_SIZE
    rows = []
    for user in range(1, int(700 * scale) + 1):
        product = rng.integers(product_count)
        time = 1_700_000_000 + rng.integers(80 * 86_400)
        for _ in range(rng.integers(6, 25)):
            action = rng.choice(["view", "cart", "buy"], p=[0.7, 0.2, 0.1])
            rows.append((f"shopper-{user}", f"product-{product + 1}", time, action))
            successor = (product + rng.integers(1, 4)) % product_count
            product = successor if rng.random() < 0.8 else rng.integers(product_count)
            time += rng.integers(60, 2 * 86_400)
    categories = np.repeat(CATEGORIES, CATEGORY_SIZE)
    items = {
        "item_id": [f"product-{n + 1}" for n in range(product_count)],
        "category": categories,
        "title": [f"{category} kit no. {n + 1}" for n, category in enumerate(categories)],
    }
    events = pd.DataFrame(rows, columns=["user_id", "item_id", "time", "action"])
    return {"items": pd.DataFrame(items), "interactions": events}


DATASET = SyntheticDataset(
    generate_rows,
    demo_settings={"epochs": 4},
    example_queries={
        "history": {"user": "shopper-1", "top": 5},
        "recommendations": {"user": "shopper-1", "top": 5},
        "similar_items": {"item": "product-1", "top": 5},
    },
    test_settings={"dimension": 12, "epochs": 3},
    label_columns=("histories", "items"),
    unknown_queries={"user_id": ["x", "shopper-1"], "item_id": ["product-1", "y"], "time": None},
)
