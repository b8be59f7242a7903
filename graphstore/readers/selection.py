"""Select a layout's cells from rows that have given headings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from graphstore.readers.layout import Layout, normalize_heading, strip_type_suffix
from graphstore.readers.public_datasets import DIALECTS

SelectCells = Callable[[Sequence[Any]], Sequence[Any]]


@dataclass(frozen=True)
class CellSelector:
    select_cells: SelectCells
    sources: dict[str, str]
    """The heading of each column of the layout that is present."""
    dialect: str | None = None


def build_selector(
    headings: tuple[Any, ...], sample: Sequence[Any], layout: Layout
) -> CellSelector:
    """Raise ValueError if a required column is missing. So does the result, for a bad record."""
    dialect = next((d for d in DIALECTS if set(d.required_headings).issubset(headings)), None)
    if dialect is None or layout.remainder:
        return _build_plain_selector(headings, layout)

    def convert_row(row: Sequence[Any]) -> dict[str, Any]:
        try:
            return dialect.convert_record(dict(zip(headings, row, strict=True)))
        except AttributeError, TypeError, SyntaxError, RecursionError:
            raise ValueError(f"it is not shaped like the records of {dialect.name}") from None

    added = tuple(convert_row(sample))
    kept = [
        index for index, heading in enumerate(headings) if normalize_heading(heading) not in added
    ]
    plain_selector = _build_plain_selector((*(headings[index] for index in kept), *added), layout)

    def select_cells(row: Sequence[Any]) -> Sequence[Any]:
        return plain_selector.select_cells(
            [*(row[index] for index in kept), *convert_row(row).values()]
        )

    return CellSelector(select_cells, plain_selector.sources, dialect.name)


def _build_plain_selector(headings: tuple[Any, ...], layout: Layout) -> CellSelector:
    matched = layout.match_headings(headings)
    if missing := layout.find_missing_columns(matched):
        found = ", ".join(map(str, headings))
        raise ValueError(
            f"it has no column {' and no column '.join(missing)} (found: {found[:80]!r}; "
            "--column NAME=HEADING says which is which)"
        )
    sources = {name: str(headings[index]) for name, index in matched.items()}
    # Index −1 is the None that is appended to every row. A final −1 keeps the result a tuple.
    get_cells = itemgetter(*(matched.get(column.name, -1) for column in layout.columns), -1)
    if layout.remainder is None:
        return CellSelector(lambda row: get_cells((*row, None)), sources)
    others = {strip_type_suffix(h): p for p, h in enumerate(headings) if p not in matched.values()}
    sources[layout.remainder.name] = ", ".join(others)
    return CellSelector(
        lambda row: (*get_cells((*row, None))[:-1], {name: row[p] for name, p in others.items()}),
        sources,
    )
