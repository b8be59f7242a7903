"""Read the statements in cypher/.

A file is one statement under a header:

    // What it is for.
    // Example: :param paper => "p17"
    // Default: :param top => 10
    // Columns: author_id, score
    CYPHER 5

The last line selects the language version, so that the server's default does not matter.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from graphstore import StoreError

ROOT = Path(__file__).parents[1] / "cypher"

_PARAMETER = re.compile(r"^// (Example|Default): :param (\w+) => (.+)$", re.MULTILINE)
_PREAMBLE = re.compile(
    r"(?:\s|//.*\n)*(?:CYPHER(?:\s+\d+)?(?:\s+\w+\s*=\s*\w+)*\s)?", re.IGNORECASE
)


@dataclass(frozen=True)
class Query:
    name: str
    text: str
    purpose: str = ""
    columns: tuple[str, ...] = ()
    examples: Mapping[str, Any] = field(default_factory=dict)
    """A value for every parameter."""
    defaults: Mapping[str, Any] = field(default_factory=dict)

    def bind_parameters(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return this query's parameters, taken from `values` and its defaults."""
        available = {**self.defaults, **values}
        for name, example in self.examples.items():
            if name not in available:
                raise StoreError(
                    f"The query {self.name} needs the parameter {name}, "
                    f"as in --param {name}={example}."
                )
        return {name: available[name] for name in self.examples}

    def limit_to_first_row(self) -> Query:
        """Wrap the statement in a subquery. Its CYPHER options stay outside, as Neo4j requires."""
        text = _PREAMBLE.sub(lambda preamble: f"{preamble[0]}CALL () {{\n", self.text, count=1)
        return replace(self, text=f"{text}}}\nRETURN * LIMIT 1")


@cache
def read_query(name: str) -> Query:
    """Return the statement `cypher/<name>.cypher`, in the standard names."""
    return parse_query(name, (ROOT / f"{name}.cypher").read_text())


def parse_query(name: str, text: str) -> Query:
    """Read a file's header, and check it against the parameters that the statement uses."""
    examples = {}
    defaults = {}
    for kind, parameter, literal in _PARAMETER.findall(text):
        # Cypher's literals are JSON's, except for the unquoted keys of maps.
        examples[parameter] = json.loads(re.sub(r"([{,] ?)(\w+):", r'\1"\2":', literal))
        if kind == "Default":
            defaults[parameter] = examples[parameter]
    if mismatched := find_parameters(text).symmetric_difference(examples):
        raise StoreError(f"The header of {name} and its statement disagree on ${min(mismatched)}.")
    columns = re.search(r"^// Columns: (.+)$", text, re.MULTILINE)
    purpose = text.partition("\n")[0].removeprefix("// ")
    return Query(
        name, text, purpose, tuple(columns[1].split(", ")) if columns else (), examples, defaults
    )


def list_query_names(directory: str) -> list[str]:
    return sorted(path.stem for path in (ROOT / directory).glob("*.cypher"))


def find_parameters(text: str) -> set[str]:
    return set(re.findall(r"\$(\w+)", re.sub(r"//.*|`[^`]*`", "", text)))
