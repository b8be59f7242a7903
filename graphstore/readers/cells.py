"""Cell parsers. Each raises ValueError with a message that follows the column's name."""

import ast
import json
import re
import reprlib
from collections.abc import Callable
from datetime import date
from typing import Any

from graphstore.readers.layout import normalize_heading

MAX_KEY_LENGTH = 1000
"""Characters in an id. Neo4j cannot index a key of more than about 8 kB."""

_MISSING_MARKERS = frozenset({"na", "n/a", "nan", "null", "none", "-", "#n/a", "\\n"})
# Commas or "and" between names, as opposed to the one comma of "Lovelace, Ada".
_SEVERAL_NAMES = re.compile(r",.*,|\S\s+\S+,\s*\S{3,}\s+\S{3}|\sand\s|\|")


def parse_text(cell: Any) -> str:
    if isinstance(cell, str):
        cell.encode()  # JSON can encode a lone surrogate, which Neo4j cannot store.
        return cell
    if isinstance(cell, bool) or not isinstance(cell, int | float):
        raise ValueError(f"is {reprlib.repr(cell)}, which is not text")
    if isinstance(cell, float) and not abs(cell) < 2**53:
        raise ValueError(f"is {cell}, a number that has lost digits")
    return str(int(cell) if cell == int(cell) else cell)


def parse_key(cell: Any) -> str:
    value = parse_text(cell).strip()
    if len(value) > MAX_KEY_LENGTH:
        raise ValueError(f"is longer than {MAX_KEY_LENGTH} characters")
    return value


def parse_year(cell: Any) -> int | None:
    value = parse_text(cell).strip()
    if value.casefold() in _MISSING_MARKERS:
        return None
    if not (match := re.fullmatch(r"(\d{1,4})(?:[.,]0{1,2}|-\d\d-\d\d)?", value)):
        raise ValueError(f"is {reprlib.repr(cell)}, which is not a year")
    return int(match[1]) or None  # Bibliographies write 0 for an unknown year.


def create_number_parser(minimum: float, maximum: float) -> Callable[[Any], float | None]:
    def parse_number(cell: Any) -> float | None:
        text = parse_text(cell).strip().replace("\N{MINUS SIGN}", "-")
        if text.casefold() in _MISSING_MARKERS:
            return None
        if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text) and maximum > 1000:
            raise ValueError(f"is {text!r}, whose comma could mark decimals or thousands")
        if not re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", text):
            raise ValueError(f"is {reprlib.repr(cell)}, which is not a number")
        if not minimum <= (value := float(text.replace(",", "."))) <= maximum:
            raise ValueError(
                f"is {reprlib.repr(cell)}, which is not from {minimum:g} to {maximum:g}"
            )
        return value

    return parse_number


def create_integer_parser(minimum: int, maximum: int) -> Callable[[Any], int | None]:
    def parse_number(cell: Any) -> int | None:
        if (value := create_number_parser(minimum, maximum)(cell)) is None:
            return None
        if value % 1:
            raise ValueError(f"is {reprlib.repr(cell)}, which is not a whole number")
        return int(value)

    return parse_number


def parse_flag(cell: Any) -> int:
    text = str(cell).strip().casefold()
    for value, pattern in enumerate(
        (r"0([.,]0+)?(e\+0+)?|false|no?|f", r"1([.,]0+)?(e\+0+)?|true|y(es)?|t")
    ):
        if re.fullmatch(pattern, text):
            return value
    raise ValueError(f"is {reprlib.repr(cell)}, which is neither 1 nor 0, true nor false")


def parse_genres(cell: Any) -> list[str]:
    names = parse_keys(cell.split("|") if isinstance(cell, str) else cell)
    return [name for name in names if name != "(no genres listed)"]


def parse_attributes(cells: dict[Any, Any]) -> dict[str, str]:
    """Values stay text, exactly as given, so that a zip code keeps its zeros."""
    return {
        parse_key(name): str(cell).lower()
        if isinstance(cell, bool)
        else _parse_attribute(name, cell)
        for name, cell in cells.items()
        if not (is_empty(name) or is_empty(cell))
    }


def _parse_attribute(name: str, cell: Any) -> str:
    try:
        return parse_text(cell.isoformat() if isinstance(cell, date) else cell).strip()
    except ValueError as error:
        raise ValueError(f"include {name}, which {error}") from None


def parse_keys(cell: Any) -> list[str]:
    return list(dict.fromkeys(parse_key(item) for item in _split_items(cell)))


def parse_authors(cell: Any) -> list[dict[str, str | None]]:
    """Parse names, or objects with id, name and org. An author's default id is the name."""
    if (
        isinstance(cell, str)
        and ";" not in cell
        and _SEVERAL_NAMES.search(cell)
        and not _is_list(cell)
    ):
        raise ValueError(
            f"is {reprlib.repr(cell)}, which could be one name or several "
            "(put a semicolon after each name)"
        )
    authors: dict[str, dict[str, str | None]] = {}
    for item in _split_items(cell):
        pairs = item.items() if isinstance(item, dict) else [("name", item)]
        fields = {normalize_heading(name): value for name, value in pairs if not is_empty(value)}
        identifier = fields.get("id", fields.get("authorid", fields.get("name")))
        if identifier is None:
            raise ValueError("holds an author with neither id nor name")
        organization = fields.get("org", fields.get("affiliation"))
        author = {
            "id": parse_key(identifier),
            "name": parse_text(fields["name"]).strip() if "name" in fields else None,
            "org": None if organization is None else parse_key(organization),
        }
        authors.setdefault(parse_key(identifier), author)
    return list(authors.values())


def add_id_prefix(prefix: str, value: Any) -> Any:
    """Return an id, a list of ids or a list of authors, with `prefix` before each id."""
    if isinstance(value, list):
        return [add_id_prefix(prefix, item) for item in value]
    if isinstance(value, dict):
        return value | {"id": add_id_prefix(prefix, value["id"])}
    return parse_key(prefix + value)


def is_empty(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or (isinstance(cell, float) and cell != cell)


def _is_list(cell: str) -> bool:
    return cell.lstrip().startswith("[")


def _split_items(cell: Any) -> list[Any]:
    """Return the items of a list, of its JSON or Python text, or of semicolon-separated text."""
    if isinstance(cell, str) and _is_list(cell):
        is_python = re.match(r"[\s\[{]*'", cell) or "', '" in cell or "\", '" in cell
        try:
            cell = (ast.literal_eval if is_python else json.loads)(cell.strip())
        except ValueError, SyntaxError, RecursionError, MemoryError:
            raise ValueError(f"is {reprlib.repr(cell)}, which is not a whole list") from None
    elif isinstance(cell, str):
        cell = cell.split(";")
    elif hasattr(cell, "tolist"):
        cell = cell.tolist()
    items = cell if isinstance(cell, list | tuple) else [cell]
    return [item for item in items if not is_empty(item)]
