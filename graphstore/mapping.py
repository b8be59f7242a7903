"""Read walklore.toml, which maps the standard schema to a graph's own names."""

import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, TypedDict

from pydantic import Field, TypeAdapter, ValidationError, with_config

from graphstore import StoreError, queries
from graphstore.queries import Query
from graphstore.schema import LABELS, RELATIONSHIPS, Schema

FORMAT = 1

_Name = Annotated[str, Field(min_length=1)]
_QUERY_PATHS = {
    name: f"{directory}/{name}"
    for directory in ("explore", "extract")
    for name in queries.list_query_names(directory)
}
_SECTION_FIELDS: dict[str, dict[str, Any]] = {
    "queries": dict.fromkeys(_QUERY_PATHS, _Name),
    **{label: dict.fromkeys(("label", *names), _Name) for label, names in LABELS.items()},
    **{
        relationship: dict.fromkeys(("type", *names), _Name)
        | dict.fromkeys(["reversed"] + ["convert_time"] * ("time" in names), bool)
        for relationship, names in RELATIONSHIPS.items()
    },
}
_TOP_LEVEL_FIELDS = {"format": int, "opt_out": _Name, "keys": dict[str, _Name]}
_EXPECTED_VALUES = {
    "bool_type": "true or false",
    "int_type": "a number",
    "dict_type": "a [section]",
}


def load_mapping(path: Path) -> Schema:
    try:
        content = _validate_content(tomllib.loads(path.read_text(encoding="utf-8-sig")))
        if content.get("format", FORMAT) > FORMAT:
            raise ValueError("it is from a later walklore, so upgrade to open it")
        custom_queries = {
            _QUERY_PATHS[name]: _load_custom_query(_QUERY_PATHS[name], path.parent / file)
            for name, file in content.get("queries", {}).items()
        }
    except ValueError as error:
        raise StoreError(f"{path} cannot be used: {error}.") from error
    sections = {owner: content[owner] for owner in LABELS | RELATIONSHIPS if owner in content}
    return Schema(
        {
            owner if key in ("label", "type") else f"{owner}.{key}": value
            for owner, section in sections.items()
            for key, value in section.items()
            if isinstance(value, str)
        },
        frozenset(owner for owner in sections if sections[owner].get("reversed")),
        Schema.converted_times.union(
            f"{owner}.time" for owner in sections if sections[owner].get("convert_time")
        ),
        content.get("opt_out", Schema.opt_out),
        content.get("keys", {}),
        custom_queries,
    )


def _validate_content(content: dict[str, Any]) -> dict[str, Any]:
    """Return `content`, or raise ValueError for its first unknown key or value of a wrong type."""
    fields = _TOP_LEVEL_FIELDS | {n: _create_section_type(f) for n, f in _SECTION_FIELDS.items()}
    try:
        return TypeAdapter(_create_section_type(fields)).validate_python(content)
    except ValidationError as error:
        first = error.errors()[0]
        *section, key = map(str, first["loc"])
        location = f"[{section[0]}]" if section else "the file"
        if first["type"] == "extra_forbidden":
            allowed = ", ".join(_SECTION_FIELDS[section[0]] if section else fields)
            raise ValueError(f"{location} has {key!r}, but takes only {allowed}") from None
        expected = _EXPECTED_VALUES.get(first["type"], "a name in quotes")
        raise ValueError(f"{key} in {location} must be {expected}") from None


def _create_section_type(fields: Mapping[str, Any]) -> Any:
    section_type = TypedDict("Section", fields, total=False)  # type: ignore[misc]
    return with_config(extra="forbid", strict=True)(section_type)


def _load_custom_query(name: str, path: Path) -> Query:
    """A custom statement takes the shipped one's parameters, and must return its columns."""
    shipped = queries.read_query(name)
    text = path.read_text(encoding="utf-8-sig")
    if unknown := queries.find_parameters(text) - shipped.examples.keys():
        raise ValueError(
            f"{path} uses ${min(unknown)}, but is given {', '.join(shipped.examples) or 'nothing'}"
        )
    return replace(shipped, text=text.strip().removesuffix(";") + "\n")
