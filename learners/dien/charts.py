"""Charts of DIEN's attention over a history."""

import numpy as np
import pandas as pd

from learners.arrays import Array
from learners.charts import Chart
from learners.dien.data import Cases, InteractionLog

MAX_STEPS = 15
MIN_USERS = 10
"""A mean over fewer users is not shown, so that the chart reveals nobody's history."""


def build_mean_attention_chart(
    log: InteractionLog, cases: Cases, items: Array, events: Array, attention: Array
) -> Chart:
    """`events` and `attention` are cases × steps, as in CandidateScores for `items`."""
    rows, columns = np.nonzero(events >= 0)
    categories = pd.factorize(log.items.table["category"])[0]
    past_categories = categories[log.interest_log.events.item[events[rows, columns]]]
    is_same_category = (past_categories == categories[items[rows]]) & (past_categories >= 0)
    steps = pd.DataFrame(
        {
            "series": np.where(is_same_category, "of the candidate's category", "other items"),
            "age": cases.end[rows] - events[rows, columns],
            "attention": attention[rows, columns] * (events >= 0).sum(1)[rows],
            "user": cases.user[rows],
        }
    )
    groups = steps[steps["age"] <= MAX_STEPS].groupby(["series", "age"])
    means = groups["attention"].mean()[groups["user"].nunique() >= MIN_USERS]
    return Chart(
        "lines",
        "Attention over a history",
        "What a past action gets when the item that came next is scored. 1 is an even share.",
        "actions ago",
        "mean attention",
        [(series, int(age), float(mean)) for (series, age), mean in means.items()],
    )


def build_user_attention_chart(
    log: InteractionLog, user: str, item: int, events: Array, attention: Array
) -> Chart:
    names = log.items.table["title"].fillna(log.items.table["item"].astype(str)).to_numpy()
    newest_first = np.argsort(-events)[: min(MAX_STEPS, (events >= 0).sum())]
    rows = [
        ("", f"{age}. {names[log.interest_log.events.item[events[n]]]}", float(attention[n]))
        for age, n in enumerate(newest_first, 1)
    ]
    caption = f"Their latest actions, newest first, as weighed for their top item: {names[item]}."
    return Chart("bars", f"Attention over the history of {user}", caption, "", "attention", rows)
