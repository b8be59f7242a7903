"""Turn a declared attribute's values into classes."""

import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from learners import LearnerError
from learners.arrays import Array, to_object_array
from learners.derek.data import Ratings
from learners.key_index import KeyIndex

MISSING = -1
MAX_NUMERIC_CLASSES = 30
MAX_TEXT_CLASSES = 50
MAX_CLASSES = 300
AGE_EDGES = (18, 25, 35, 45, 50, 56)
"""MovieLens's bands."""
_CODE_NAME = re.compile(r"zip|post|phone|(^|_)id$", re.IGNORECASE)


@dataclass(frozen=True)
class Attribute:
    name: str
    classes: Array
    edges: Array
    """The bounds between bands; empty if each value is a class."""

    @classmethod
    def from_values(cls, name: str, values: Array) -> "Attribute":
        declared = values[values != ""]
        distinct = sorted(set(declared))
        if (
            len(distinct) <= MAX_NUMERIC_CLASSES
            or (numbers := _parse_quantities(name, declared)) is None
        ):
            if len(distinct) > MAX_CLASSES:
                raise LearnerError(
                    f"{name} has {len(distinct):,} values, too many to be classes: "
                    f"name an attribute with at most {MAX_CLASSES}."
                )
            return cls(name, to_object_array(distinct), np.zeros(0))
        quintiles = np.quantile(numbers, [0.2, 0.4, 0.6, 0.8], method="higher")
        edges = np.unique(AGE_EDGES if name.lower() == "age" else quintiles).astype(float)
        are_integers = not (numbers % 1).any()
        inner = (
            f"{a:.10g}-{b - 1:.10g}" if are_integers else f"{a:.10g} to under {b:.10g}"
            for a, b in pairwise(edges)
        )
        return cls(
            name, to_object_array([f"under {edges[0]:.10g}", *inner, f"{edges[-1]:.10g}+"]), edges
        )

    def encode_values(self, values: Array) -> Array:
        """Return the class index of each of `values`, or MISSING."""
        if not len(self.edges):
            return KeyIndex(self.classes).get_indices(values)
        numbers = pd.to_numeric(values, errors="coerce")
        return np.where(np.isnan(numbers), MISSING, np.searchsorted(self.edges, numbers, "right"))


def fit_attributes(ratings: Ratings) -> list[Attribute]:
    """Return the attributes that at least one user has declared."""
    attributes = (Attribute.from_values(*item) for item in ratings.attributes.items())
    return [attribute for attribute in attributes if len(attribute.classes)]


def encode_labels(attributes: list[Attribute], ratings: Ratings) -> Array:
    """Return users × `attributes` of class indices."""
    return np.column_stack([a.encode_values(ratings.attributes[a.name]) for a in attributes])


def is_class_like(name: str, values: Array) -> bool:
    """Return whether to learn it by default: it has few values, or is a quantity such as age."""
    declared = values[values != ""]
    count = len(set(declared))
    if count < 2 or _CODE_NAME.search(name):
        return False
    numbers = _parse_quantities(name, declared)
    if count > MAX_NUMERIC_CLASSES and numbers is not None:
        return count <= 120 and bool(abs(numbers).max() < 1000)
    return count <= min(MAX_TEXT_CLASSES, len(declared) / 3)


def _parse_quantities(name: str, declared: Array) -> Array | None:
    """Return the values as numbers, unless they are text or codes."""
    numbers = pd.to_numeric(declared, errors="coerce")
    # A few cells such as "n/a" do not make a column text.
    finite = np.isfinite(numbers)
    return numbers[finite] if finite.mean() > 0.95 and not _CODE_NAME.search(name) else None
