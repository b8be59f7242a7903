"""Map node keys, words or class names to row indices."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import pandas as pd

from learners.arrays import Array, to_object_array


class KeyIndex:
    """An index over distinct `keys`. Its hash table is built once, on the first lookup."""

    def __init__(self, keys: Iterable[Any]) -> None:
        self.keys = to_object_array(keys)
        self._index = pd.Index(self.keys, dtype=object)

    def __len__(self) -> int:
        return len(self.keys)

    def get_indices(self, keys: Iterable[Any]) -> Array:
        """Return the index of each of `keys`, or −1 for an unknown key."""
        return self._index.get_indexer(pd.Index(list(keys), dtype=object))

    def get_text_indices(self, texts: Iterable[str]) -> Array:
        """Like `get_indices` for keys read from a file, where the text "7" finds the integer 7."""
        return self._text_index.get_indices(texts)

    @cached_property
    def _text_index(self) -> "KeyIndex":
        return KeyIndex(map(str, self.keys))


def hash_keys(keys: Iterable[Any]) -> Array:
    """Return a 64-bit hash of each key's text, which is the same in every process."""
    return pd.util.hash_array(to_object_array(map(str, keys)))
