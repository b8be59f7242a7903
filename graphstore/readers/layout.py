"""Which columns a kind of file has, and how its headings are recognised."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from graphstore import StoreError

Batch = dict[str, list[Any]]
"""Some rows, by column. None stands for an empty cell."""


@dataclass(frozen=True)
class ReadOptions:
    """How to read what a file does not declare."""

    encoding: str | None = None
    """Without one: a known data set's own, and otherwise UTF-8."""
    date_order: str | None = None
    """`dmy` or `mdy`, for dates such as 01/02/2024."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The headings of columns that are not recognised automatically."""
    id_prefix: str = ""

    def __post_init__(self) -> None:
        if self.date_order not in (None, "dmy", "mdy"):
            raise StoreError(f"There is no date order {self.date_order!r}: choose dmy or mdy.")


class AmbiguousValueError(ValueError):
    """A cell that has two readings. It is a fault of the file, and not of its row."""

    def __init__(self, cell: Any, cause: str) -> None:
        super().__init__(cause)
        self.cell = cell


@dataclass(frozen=True)
class Column:
    name: str
    parse: Callable[[Any], Any]
    """Turns a cell that is not empty into its value, or raises ValueError with the cause."""
    required: bool = False
    aliases: tuple[str, ...] = ()
    may_be_empty: bool = False
    """A required column whose cells can be empty, as some real papers' titles are."""
    ambiguity: tuple[str, str] | None = None
    """A pattern, and the cause to report if every cell of the column matches it."""
    is_id: bool = False
    """Whether it takes --id-prefix."""
    heading: str | None = None
    """The heading that the user gave for it. The file must then have it."""


@dataclass(frozen=True)
class Layout:
    columns: tuple[Column, ...]
    one_of: tuple[str, ...] = ()
    """Optional columns of which each row needs at least one."""
    remainder: Column | None = None
    """Takes all other columns of a row, as a mapping from heading to cell."""
    files: tuple[str, ...] = ()
    """Lower-case patterns for such a file in a data set's directory, the likeliest first."""

    def list_outputs(self) -> tuple[Column, ...]:
        return (*self.columns, self.remainder) if self.remainder else self.columns

    def apply_headings(self, headings: Mapping[str, str]) -> Layout:
        names = [column.name for column in self.columns]
        if unknown := headings.keys() - names:
            raise StoreError(
                f"There is no column {min(unknown)!r} to name: choose from {', '.join(names)}."
            )
        columns = (replace(column, heading=headings.get(column.name)) for column in self.columns)
        return replace(self, columns=tuple(columns))

    def match_headings(self, headings: Iterable[Any]) -> dict[str, int]:
        """Return each column's index in `headings`. Its own name takes precedence over an alias."""
        normalized = [normalize_heading(heading) for heading in headings]
        indices = {}
        for column in self.columns:
            name = next((s for s in self._accepted_headings[column.name] if s in normalized), None)
            if name is not None:
                if normalized.count(name) > 1:
                    raise ValueError(f"two columns are called {column.name}")
                indices[column.name] = normalized.index(name)
        return indices

    def find_missing_columns(self, names: Iterable[str]) -> list[str]:
        present = set(names)
        missing = [
            c.heading or c.name
            for c in self.columns
            if (c.required or c.heading) and c.name not in present
        ]
        if self.one_of and present.isdisjoint(self.one_of):
            missing.append(" or ".join(self.one_of))
        return missing

    @cached_property
    def _accepted_headings(self) -> dict[str, list[str]]:
        overrides = {c.name: [normalize_heading(c.heading)] for c in self.columns if c.heading}
        return {
            c.name: [
                s
                for s in map(normalize_heading, (c.name, *c.aliases))
                if [s] not in overrides.values()
            ]
            for c in self.columns
        } | overrides


def normalize_heading(heading: Any) -> str:
    """Return the same text for `user_id`, `userId` and `User ID`."""
    return re.sub(r"[\W_]", "", strip_type_suffix(heading)).casefold()


def strip_type_suffix(heading: Any) -> str:
    """Remove the type that RecBole appends to each heading."""
    return re.sub(r":(token|float)(_seq)?$", "", str(heading))
