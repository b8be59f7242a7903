"""Validate rows against a layout, a batch at a time, and give the location of each bad one."""

import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from itertools import compress, islice
from lzma import LZMAError
from os import PathLike
from pathlib import Path
from typing import Any

lazy import pandas as pd

from graphstore import StoreError
from graphstore.readers import formats, sources, times
from graphstore.readers.cells import add_id_prefix, is_empty
from graphstore.readers.formats import DetectedFormat, RowError, Rows
from graphstore.readers.layout import AmbiguousValueError, Batch, Column, Layout, ReadOptions
from graphstore.readers.selection import CellSelector, build_selector

type Source = str | PathLike[str] | pd.DataFrame
Reject = Callable[[dict[str, Any]], None]

_TOTAL = re.compile(r"\s*(grand )?totals?:?\s*", re.IGNORECASE)
_UNREADABLE = (OSError, EOFError, ValueError, LookupError, RuntimeError)
_CORRUPT = (zlib.error, LZMAError, zipfile.BadZipFile)


class Reader:
    def __init__(
        self, layout: Layout, batch_size: int, options: ReadOptions, reject: Reject | None = None
    ) -> None:
        """Without `reject`, the first bad row raises StoreError."""
        self._layout = layout.apply_headings(options.columns)
        self._batch_size = batch_size
        self._options = options
        self._reject = reject
        self.files: list[dict[str, Any]] = []
        """How each file so far was read."""

    def read_batches(self, source: Source) -> Iterator[Batch]:
        if not isinstance(source, str | PathLike):
            yield from self._iterate_batches(
                "The DataFrame", formats.read_frame_rows(source), DetectedFormat()
            )
            return
        with _convert_read_errors(str(source), DetectedFormat()):
            files = sources.find_files(Path(source), self._layout.files)
        for file in files:
            detected = DetectedFormat()
            rows = formats.read_file_rows(file, self._layout, self._options.encoding, detected)
            yield from self._iterate_batches(str(file), rows, detected)

    def _iterate_batches(self, name: str, rows: Rows, detected: DetectedFormat) -> Iterator[Batch]:
        summary: dict[str, Any] = {"file": name, "rows": 0, "skipped": 0, "columns": {}}
        self.files.append(summary)
        selected = self._select_rows(rows, summary, detected)
        first_error = None
        with _convert_read_errors(name, detected):
            while chunk := list(islice(selected, self._batch_size)):
                numbers, cells, raw_rows = zip(*chunk, strict=True)
                batch, errors_by_row = self._validate_rows(numbers, cells)
                if len(chunk) < self._batch_size and _TOTAL.fullmatch(str(cells[-1][0])):
                    errors_by_row.setdefault(len(chunk) - 1, "it looks like a spreadsheet's total")
                for row, cause in sorted(errors_by_row.items()):
                    first_error = first_error or RowError(numbers[row], cause)
                    if self._reject is None:
                        raise first_error
                    location = {"file": name, detected.unit: numbers[row]}
                    self._reject({**location, "cause": cause, "cells": raw_rows[row]})
                if errors_by_row:
                    is_valid = [row not in errors_by_row for row in range(len(numbers))]
                    batch = {column: list(compress(batch[column], is_valid)) for column in batch}
                summary["skipped"] += len(errors_by_row)
                summary["rows"] += len(numbers) - len(errors_by_row)
                if len(errors_by_row) < len(numbers):
                    yield batch
            if first_error and not summary["rows"]:
                raise RowError(
                    first_error.number, f"{first_error.cause}, and no other row is valid either"
                )
        if not summary["rows"]:
            raise StoreError(f"{name} holds no rows: check that it is the right one.")
        dialect = summary.pop("dialect", None)
        summary |= asdict(detected) | (
            {"format": f"{dialect}, as {detected.format}"}
            if dialect not in (None, detected.format)
            else {}
        )

    def _select_rows(
        self, rows: Rows, summary: dict[str, Any], detected: DetectedFormat
    ) -> Iterator[tuple[int, Any, Any]]:
        """Yield each row's number, its layout cells or an error message, and the raw row."""
        selectors: dict[tuple[Any, ...], CellSelector] = {}
        last_headings = None
        keeps_raw_rows = self._reject is not None
        for number, headings, row in rows:
            if isinstance(headings, RowError):
                yield number, headings.cause, row
                continue
            try:
                if headings is not last_headings:
                    if headings not in selectors:
                        selectors = selectors if len(selectors) < 1000 else {}
                        selectors[headings] = new = build_selector(headings, row, self._layout)
                        summary["columns"] |= new.sources
                        summary["dialect"] = new.dialect or summary.get("dialect")
                    select_cells, last_headings = selectors[headings].select_cells, headings
                yield (
                    number,
                    select_cells(row),
                    keeps_raw_rows and dict(zip(map(str, headings), row, strict=True)),
                )
            except ValueError as error:
                if not selectors and "JSON" not in detected.format:
                    raise  # A table's rows all have the same headings.
                yield number, str(error), dict(zip(map(str, headings), row, strict=True))

    def _validate_rows(
        self, numbers: Sequence[int], rows: Sequence[Any]
    ) -> tuple[Batch, dict[int, str]]:
        layout = self._layout
        batch = {}
        errors_by_row = {n: row for n, row in enumerate(rows) if type(row) is str}
        if errors_by_row:
            rows = [
                [None] * len(layout.list_outputs()) if type(row) is str else row for row in rows
            ]
        for column, cells in zip(layout.list_outputs(), zip(*rows, strict=False), strict=False):
            try:
                batch[column.name], causes = self._parse_column(column, cells)
            except AmbiguousValueError as error:  # Skipping these would drop much of a valid file.
                raise RowError(numbers[cells.index(error.cell)], f"{column.name} {error}") from None
            if column.required and not column.may_be_empty and None in batch[column.name]:
                empty = (n for n, value in enumerate(batch[column.name]) if value is None)
                causes = dict.fromkeys(empty, f"it has no {column.name}") | causes
            errors_by_row = causes | errors_by_row
        alternatives = [batch[name] for name in layout.one_of]
        if alternatives and all(None in values for values in alternatives):
            incomplete = (
                n for n, v in enumerate(zip(*alternatives, strict=True)) if v.count(None) == len(v)
            )
            errors_by_row = (
                dict.fromkeys(incomplete, f"it has no {' or '.join(layout.one_of)}") | errors_by_row
            )
        return batch, errors_by_row

    def _parse_column(
        self, column: Column, cells: Sequence[Any]
    ) -> tuple[list[Any], dict[int, str]]:
        """Return the values, with None for a bad cell, and the error message for each of those."""
        if column.ambiguity and all(
            type(c) is str and re.fullmatch(column.ambiguity[0], c) for c in cells
        ):
            raise AmbiguousValueError(cells[0], f"is {cells[0]!r}, {column.ambiguity[1]}")
        parse = column.parse
        prefix = self._options.id_prefix * column.is_id
        if parse is times.parse_time:
            if timestamps := times.parse_unix_column(cells):
                return timestamps, {}
            parse = partial(times.parse_time, date_order=self._options.date_order)
        errors: dict[int, str] = {}

        def parse_cell(cell: Any) -> Any:
            try:
                parsed = None if is_empty(cell) else parse(cell)
                return add_id_prefix(prefix, parsed) if prefix and parsed else parsed
            except AmbiguousValueError:
                raise
            except ValueError as error:
                cause = "holds a broken character" if isinstance(error, UnicodeError) else error
                errors[id(cell)] = f"{column.name} {cause}"
                return None

        if set(map(type, cells)) - {type(None)} in ({str}, {int}, set()):
            parsed_cells = {cell: parse_cell(cell) for cell in dict.fromkeys(cells)}
            if not errors:
                return list(map(parsed_cells.__getitem__, cells)), {}
        values = list(map(parse_cell, cells))
        return values, {n: errors[id(c)] for n, c in enumerate(cells) if id(c) in errors}


@contextmanager
def _convert_read_errors(name: str, detected: DetectedFormat) -> Iterator[None]:
    try:
        yield
    except RowError as error:
        raise StoreError(
            f"{name}, {detected.unit} {error.number}: {error.cause}; correct it and run this again."
        ) from None
    except UnicodeError:
        raise StoreError(
            f"{name} is not {detected.encoding} text: name its encoding, as in --encoding cp1252."
        ) from None
    except (*_UNREADABLE, *_CORRUPT) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise StoreError(f"{name} cannot be read: {cause.rstrip('.')}.") from error
