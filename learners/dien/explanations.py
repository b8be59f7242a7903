"""Name the past items that a score paid most attention to."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from learners.arrays import Array
from learners.dien.data import InteractionLog
from learners.nn.ragged import Segments


def find_most_attended(attention: Tensor, histories: Segments, count: int) -> tuple[Array, Array]:
    """Return cases × candidates × at most `count` offsets in each history, and their attention.

    The attention is −1 past the end of a history.
    """
    step_count = max(int(histories.lengths.max()), 1)
    grid = attention.new_full((len(histories.lengths), step_count, attention.shape[1]), -1)
    grid[histories.rows, histories.offsets] = torch.where(histories.mask[:, None], attention, -1)
    best = grid.mT.topk(min(count, step_count))
    return best.indices.cpu().numpy(), best.values.cpu().numpy()


def add_explanations(
    log: InteractionLog, rows: pd.DataFrame, events: Array, attention: Array
) -> pd.DataFrame:
    """Return `rows` with the columns `because` and `attention`, unless `events` has no columns."""
    if not events.shape[-1]:
        return rows
    keys = log.items.index.keys[np.append(log.interest_log.events.item, 0)[events]].tolist()
    weights = attention.astype(float).round(4).tolist()
    lengths = (events >= 0).sum(1).tolist()
    return rows.assign(
        because=[row[:length] for row, length in zip(keys, lengths, strict=True)],
        attention=[row[:length] for row, length in zip(weights, lengths, strict=True)],
    )
