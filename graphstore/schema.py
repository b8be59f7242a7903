"""The standard schema, and one graph's names for its labels, types and properties.

In a statement, schema names are in backticks. A label or a relationship type is mapped by its name
(`Paper`), and a property by its owner's too (`Paper.title`), since several labels have a `name`.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from graphstore import StoreError
from graphstore.queries import Query, read_query

LABELS = {
    "User": ("userId",),
    "Item": ("itemId", "title"),
    "POI": ("poiId", "location"),
    "Category": ("name",),
    "Author": ("authorId", "name"),
    "Paper": ("paperId", "title", "abstract", "year"),
    "Venue": ("name",),
    "Organization": ("name",),
}
"""Each label's properties, its key first."""
RELATIONSHIPS = {
    "INTERACTED": ("time", "position", "action", "clicked", "eventId"),
    "RATED": ("rating", "time"),
    "CHECKED_IN": ("time", "eventId"),
    "IN_CATEGORY": (),
    "WROTE": ("position",),
    "CITES": (),
    "PUBLISHED_IN": (),
    "AFFILIATED_WITH": ("since",),
}

_BINDING = re.compile(r"(\w+):`(\w+)`")
_SCHEMA_NAME = re.compile(r"//.*|(?:(?P<variable>\w+)\.|(?P<colon>[:|]))?`(?P<name>\w+)`")
_ARROW = re.compile(r"(<?)(-\[\w*:`(\w+)`.*?\]-)(>?)(?=\()", re.DOTALL)
# As in files, a number is Unix seconds, or milliseconds where seconds would be after the year 5000.
_AS_DATETIME = (
    "(CASE WHEN @ IS :: INTEGER NOT NULL | FLOAT NOT NULL "
    "THEN datetime({epochMillis: toInteger(@ * CASE WHEN abs(@) < 1e11 THEN 1000 ELSE 1 END)}) "
    "ELSE datetime(toString(@)) END)"
)


@dataclass(frozen=True)
class NodeSet:
    """The nodes of one label, in the graph's own names."""

    name: str
    """The learner's name for the label."""
    label: str
    key: str

    def bind_placeholder(self, placeholder: str) -> dict[str, str]:
        """Return the names that make `placeholder` {`key`}, in a generic statement, these nodes."""
        return {placeholder: self.label, f"{placeholder}.key": self.key}


@dataclass(frozen=True)
class Schema:
    names: Mapping[str, str] = field(default_factory=dict)
    reversed_types: frozenset[str] = frozenset()
    """Relationship types whose direction is the opposite of the standard one."""
    converted_times: frozenset[str] = frozenset({"LINK.time"})
    """Time properties that need not be stored as zoned datetimes."""
    opt_out: str = "optOut"
    keys: Mapping[str, str] = field(default_factory=dict)
    """The key properties that the mapping gives for the graph's own labels."""
    custom_queries: Mapping[str, Query] = field(default_factory=dict)
    """The user's replacements for shipped statements, which are run as written."""

    def __getitem__(self, standard_name: str) -> str:
        if standard_name.endswith(".optOut"):
            return self.opt_out
        return self.names.get(standard_name, standard_name.rpartition(".")[2])

    def get_node_set(self, label: str) -> NodeSet:
        return NodeSet(label, self[label], self[f"{label}.{LABELS.get(label, ('name',))[0]}"])

    def bind_nodes(self, nodes: NodeSet, placeholder: str = "Node") -> Schema:
        return self.add_names(nodes.bind_placeholder(placeholder))

    def substitute_names(self, substitutions: Mapping[str, str]) -> Schema:
        """Return a schema where some names map as other standard ones do: INTERACTED as RATED."""

        def substitute_members(names: frozenset[str]) -> frozenset[str]:
            inherited = (name for name, standard in substitutions.items() if standard in names)
            return names.difference(substitutions).union(inherited)

        return replace(
            self.add_names({name: self[standard] for name, standard in substitutions.items()}),
            reversed_types=substitute_members(self.reversed_types),
            converted_times=substitute_members(self.converted_times),
        )

    def add_names(self, names: Mapping[str, str]) -> Schema:
        return replace(self, names={**self.names, **names})

    def load_query(self, name: str) -> Query:
        """Return the statement `cypher/<name>.cypher` in this graph's names."""
        if name in self.custom_queries:
            return self.custom_queries[name]
        query = read_query(name)
        return replace(query, text=self._map_names(_ARROW.sub(self._orient_arrow, query.text)))

    def _orient_arrow(self, arrow: re.Match[str]) -> str:
        left, middle, relationship, right = arrow.groups()
        if relationship not in self.reversed_types:
            return arrow[0]
        return "<" * bool(right) + middle + ">" * bool(left)

    def _map_names(self, text: str) -> str:
        labels = dict(_BINDING.findall(text))
        latest_label = ""

        def map_name(match: re.Match[str]) -> str:
            nonlocal latest_label
            if not (name := match["name"]):
                return match[0]
            if match["colon"]:
                standard = latest_label = name
            else:
                owner = labels.get(match["variable"], "Node") if match["variable"] else latest_label
                standard = f"{owner}.{name}" if owner else name
            mapped = match[0].partition("`")[0] + quote_name(self[standard])
            is_converted = match["variable"] and standard in self.converted_times
            return _AS_DATETIME.replace("@", mapped) if is_converted else mapped

        return _SCHEMA_NAME.sub(map_name, text)


def quote_name(name: str) -> str:
    # Cypher expands \u0060 to a backtick before it parses, even between backticks.
    if re.search(r"\\u", name, re.IGNORECASE):
        raise StoreError(f"The schema name {name!r} holds \\u, which Cypher cannot quote.")
    return "`" + name.replace("`", "``") + "`"
