"""Parse a time in the formats that logs and spreadsheets use. Without a zone it is UTC."""

import re
import reprlib
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import repeat
from typing import Any

from dateutil import parser

from graphstore.readers.layout import AmbiguousValueError

Timestamp = tuple[int, int]
"""Microseconds since 1970 in UTC, and the local offset in microseconds."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_NUMBER = re.compile(r"-?\d+([.,]\d+)?")
_COMPACT = re.compile(r"(19|20)\d\d(0\d|1[012])[0-3]\d(\d{6})?")
_NUMERIC_DATE = re.compile(r"(\d\d?)([/.-])(\d\d?)\2(\d\d|\d{4})\b")
_MAX_MICROSECONDS = 250_000_000_000 * 10**6
"""About the year 9900."""


def parse_time(cell: Any, date_order: str | None = None) -> Timestamp:
    if isinstance(cell, datetime):
        return _convert_datetime(cell)
    text = str(cell).strip()
    if _NUMBER.fullmatch(text) and not _COMPACT.fullmatch(text):
        return _parse_unix(text), 0
    day_first = False
    if numeric := _NUMERIC_DATE.match(text):
        first, second = int(numeric[1]), int(numeric[3])
        if date_order is None and first != second and max(first, second) <= 12:
            raise AmbiguousValueError(
                cell,
                f"is {text!r}, which could be day-first or month-first "
                "(say which with --date-order dmy or mdy)",
            )
        day_first = date_order == "dmy" or (date_order is None and first > 12)
        if (second if day_first else first) > 12:
            raise ValueError(f"is {text!r}, which is not a date in the order {date_order or 'dmy'}")
    try:
        return _convert_datetime(_parse_date_text(text, day_first))
    except ValueError, OverflowError:
        raise ValueError(f"is {reprlib.repr(cell)}, which is not a date or a Unix time") from None


def parse_unix_column(cells: Sequence[Any]) -> list[Timestamp] | None:
    """Parse a column at once if it has only Unix seconds or milliseconds, or else return None."""
    if re.fullmatch(r"(?:\d{9,10}\n)++", lines := "\n".join(map(str, cells)) + "\n", re.ASCII):
        scale = 10**6
    elif re.fullmatch(r"(?:[1-9]\d{11,12}\n)++", lines, re.ASCII):
        scale = 10**3
    else:
        return None
    numbers = lines.split()
    return (
        list(zip(map(scale.__mul__, map(int, numbers)), repeat(0)))
        if len(numbers) == len(cells)
        else None
    )


def _parse_unix(text: str) -> int:
    """Return microseconds. The unit is seconds, or finer if that gives a year after 5000."""
    value: Any = int(text) if text.isdigit() else Decimal(text.replace(",", "."))
    nanoseconds = 10**9
    while abs(value) * nanoseconds >= 10**20 and nanoseconds > 1:
        nanoseconds //= 1000
    if abs(microseconds := int(value * nanoseconds) // 1000) > _MAX_MICROSECONDS:
        raise ValueError(f"is {reprlib.repr(text)}, which is too large for a Unix time")
    return microseconds


def _parse_date_text(text: str, day_first: bool) -> datetime:
    if re.match(r"\d{4}-\d\d-\d\d([T ][\d:.]+(Z|[+-][\d:]+)?)?$", text):
        return datetime.fromisoformat(text)
    if re.fullmatch(r"\w{3} \w{3} \d\d [\d:]{8} [+-]\d{4} \d{4}", text):
        return datetime.strptime(text, "%a %b %d %H:%M:%S %z %Y")
    # dateutil fills what is missing from a default, so two defaults show an incomplete date.
    one, other = (
        parser.parse(
            text, default=datetime(year, part, part), dayfirst=day_first, tzinfos=_resolve_zone
        )
        for year, part in ((2000, 1), (2004, 3))
    )
    if one != other or re.search(r"(GMT|UTC)[+-]", text):  # It reads GMT+1 as an hour behind.
        raise ValueError(text)
    return one


def _resolve_zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise ValueError(name)  # An abbreviation such as CST names several zones.
    return offset


def _convert_datetime(value: datetime) -> Timestamp:
    value = value if value.tzinfo else value.replace(tzinfo=UTC)
    return (value - _EPOCH) // _MICROSECOND, (value.utcoffset() or timedelta()) // _MICROSECOND
