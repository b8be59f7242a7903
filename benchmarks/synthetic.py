"""Large generated inputs, with long tails and hubs. Every count grows with the requested size."""

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize


def _draw_long_tail(rng, size, count):
    """Return `count` numbers below `size`, of which the low ones are far likelier."""
    return (size * rng.random(count) ** 2.5).astype(int)


def _format_keys(prefix, numbers):
    return prefix + pd.Series(numbers).astype(str)


def generate_interactions(count, seed=0):
    """Forty events a user and 200 an item. One user has a hundredth of all."""
    rng, users, items = np.random.default_rng(seed), count // 40, count // 200
    user = np.sort(np.where(np.arange(count) < count // 100, 0, rng.integers(users, size=count)))
    preferred_start = np.where(rng.random(count) < 0.7, user * 7919 % (items // 50) * 50, 0)
    item = np.where(
        preferred_start,
        preferred_start + _draw_long_tail(rng, 50, count),
        _draw_long_tail(rng, items, count),
    )
    return pd.DataFrame(
        {
            "user_id": _format_keys("u", user),
            "item_id": _format_keys("i", item),
            "time": 1_700_000_000 + rng.integers(365 * 86_400, size=count),
            "category": _format_keys("c", item // 500),
        }
    )


def generate_short_histories(user_count, seed=0):
    """Return events and titled items shaped like amazon-beauty: from 5 events a user, mean 9."""
    rng = np.random.default_rng(seed)
    item_count = user_count // 2
    lengths = 5 + rng.lognormal(0.7, 1.25, user_count).astype(int).clip(max=200)
    users = np.repeat(np.arange(user_count), lengths)
    items = (users * 7919 + _draw_long_tail(rng, item_count, len(users))) % item_count
    events = {
        "user_id": _format_keys("u", users),
        "item_id": _format_keys("i", items),
        "time": 1_700_000_000 + rng.integers(365 * 86_400, size=len(users)),
    }
    title_words = _draw_long_tail(rng, item_count // 2, (item_count, 11))
    catalog = {
        "item_id": _format_keys("i", np.arange(item_count)),
        "category": _format_keys("c", np.arange(item_count) // 60),
        "title": [" ".join(f"w{word}" for word in row) for row in title_words],
    }
    return pd.DataFrame(events), pd.DataFrame(catalog)


def generate_ratings(count, seed=0):
    """About 165 ratings a user and 270 an item, as in MovieLens 1M."""
    rng = np.random.default_rng(seed)
    users, items = count // 165, count // 270
    pairs = pd.unique(
        rng.integers(users, size=2 * count) * items + _draw_long_tail(rng, items, 2 * count)
    )
    user, item = np.divmod(np.sort(pairs[:count]), items)
    stars, time = rng.integers(1, 6, count), 10**9 + rng.integers(10**8, size=count)
    return pd.DataFrame({"user_id": user, "item_id": item, "rating": stars, "time": time})


def generate_papers(count, seed=0):
    """Sixty words, three authors and five references each. One venue has a third of all."""
    rng, labs = np.random.default_rng(seed), count // 20
    letters = rng.choice(list("abcdefghijklmnopqrstuvwxyz"), (int(100 * count**0.5), 7))
    words, lab = np.array(["".join(word) for word in letters], object), np.arange(count) % labs
    common = (len(words) ** rng.random((count, 60))).astype(int) - 1
    lab_words = (lab[:, None] * 31 + rng.integers(12, size=(count, 60)) * 977) % len(words)
    text = words[np.where(rng.random((count, 60)) < 0.1, lab_words, common)]
    authors = lab[:, None] * 12 + _draw_long_tail(rng, 12, (count, 3))
    authors[:, 2] = np.where(
        rng.random(count) < 0.3, _draw_long_tail(rng, 12 * labs, count), authors[:, 2]
    )
    earlier = np.arange(count)[:, None] * rng.random((count, 5))
    earlier[:, :2] = earlier[:, :2] // labs * labs + lab[:, None]
    return pd.DataFrame(
        {
            "id": _format_keys("p", np.arange(count)),
            "title": [" ".join(row[:8]) for row in text],
            "abstract": [" ".join(row[8:]) for row in text],
            "authors": [[{"id": f"a{n}"} for n in dict.fromkeys(row)] for row in authors.tolist()],
            "venue": _format_keys("v", np.where(lab % 3, lab % (count // 1000 + 1) + 1, 0)),
            "year": 2005 + 20 * np.arange(count) // count,
            "references": [[f"p{n}" for n in sorted(set(r))] for r in earlier.astype(int).tolist()],
        }
    )


def generate_vectors(count, dimensions, seed=0):
    """Overlapping clusters of about 100, as learned vectors have."""
    rng = np.random.default_rng(seed)
    centres = rng.standard_normal((count // 100, dimensions), np.float32)
    noise = rng.standard_normal((count, dimensions), np.float32)
    return normalize(centres[rng.integers(len(centres), size=count)] + noise)
