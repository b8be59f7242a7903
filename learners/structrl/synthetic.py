"""Synthetic visitors with a planted signal: each type has a daily routine and evening choices."""

import numpy as np
import pandas as pd

from learners.spec import SyntheticDataset

CATEGORIES = """Home Office Subway Gym Park Cafe Bar School Library Market Cinema Museum Diner Pool
Bakery Stadium Theater Beach Bookshop Pharmacy Church Zoo Gallery Harbor""".split()
USER_TYPE_COUNT = 6
HOURS = (8, 12, 17, 21)


def generate_rows(seed: int, scale: float) -> dict[str, pd.DataFrame]:
    rng = np.random.default_rng(seed)
    rows = []
    type_preferences = [rng.permutation(CATEGORIES) for _ in range(USER_TYPE_COUNT)]
    for user in range(1, int(150 * scale) + 1):
        preferences = type_preferences[user % USER_TYPE_COUNT]
        daily, evening_categories = rng.permutation(preferences[:3]), preferences[3:7]
        for day in range(rng.integers(13, 21)):
            # The first day is a Wednesday, and weekends run backwards.
            routine = [*daily, None][:: -1 if day % 7 in (3, 4) else 1]
            for hour, usual in zip(HOURS, routine, strict=True):
                if rng.random() < 0.75:
                    category = usual or rng.choice(evening_categories)
                    category = category if rng.random() < 0.8 else rng.choice(CATEGORIES)
                    time = 1_700_006_400 + day * 86_400 + (hour + 5) * 3600 + rng.integers(3600)
                    rows.append(
                        (f"visitor-{user}", f"{category}-{rng.integers(3)}", category, time, -300)
                    )
    columns = ["user_id", "poi_id", "category", "utc_time", "tz_offset_min"]
    return {"checkins": pd.DataFrame(rows, columns=columns)}


DATASET = SyntheticDataset(
    generate_rows,
    demo_settings={"epochs": 4, "autoencoder_epochs": 15},
    example_queries={
        "routines": {"user": "visitor-1", "top": 3},
        "next_categories": {"user": "visitor-1", "top": 3},
        "similar_users": {"user": "visitor-1", "top": 3},
    },
    test_settings={"epochs": 4, "autoencoder_epochs": 5},
    label_columns=("visits", "categories"),
    unknown_queries={
        "user_id": ["x"],
        "poi_id": "y",
        "category": "z",
        "time": [(0, 0)],
        "tz_offset_min": 0,
    },
)
