"""What the run node records about a model, and the check for names that walklore does not own."""

import json
from dataclasses import astuple, dataclass, field
from datetime import datetime
from typing import Any

from graphstore import StoreError
from graphstore.gateway import Gateway
from graphstore.publishing.outputs import LinkSet
from graphstore.schema import NodeSet, Schema

FORMAT = 1


@dataclass(frozen=True)
class Claims:
    """Where a model may have written. It is recorded before a write, so a crash orphans nothing."""

    nodes: frozenset[NodeSet] = frozenset()
    links: frozenset[LinkSet] = frozenset()

    @classmethod
    def parse_json(cls, text: str) -> Claims:
        nodes, links = json.loads(text)
        return cls(
            frozenset(NodeSet(*fields) for fields in nodes),
            frozenset(LinkSet(name, NodeSet(*start), NodeSet(*end)) for name, start, end in links),
        )

    def format_json(self) -> str:
        return json.dumps([sorted(map(astuple, sets)) for sets in (self.nodes, self.links)])

    def __or__(self, other: Claims) -> Claims:
        return Claims(self.nodes | other.nodes, self.links | other.links)


@dataclass(frozen=True)
class PublicationState:
    run_id: str | None = None
    """The run that readers see."""
    vector_property: str | None = None
    """The property that they read."""
    history: tuple[str, ...] = ()
    """The runs whose publishing finished, oldest first."""
    claims: Claims = Claims()
    summary: dict[str, Any] = field(default_factory=dict)
    """What the quality gate compares the next run with."""
    published_at: datetime | None = None

    def get_previous_run(self) -> str | None:
        """Return the run to roll back to. An unfinished rollback keeps the same one."""
        earlier = self.history[:-1] if self.run_id in self.history else self.history
        return earlier[-1] if earlier else None


def read_publication_state(gateway: Gateway, model: str) -> PublicationState:
    rows = gateway.read_rows(gateway.schema.load_query("publish/state"), {"model": model})
    if not rows or (row := rows[0])["claims"] is None:
        return PublicationState()
    if row["format"] > FORMAT:
        raise StoreError(f"A later walklore published {model}: upgrade to work with it.")
    return PublicationState(
        row["run"],
        row["property"],
        tuple(row["history"] or ()),
        Claims.parse_json(row["claims"]),
        json.loads(row["summary"] or "{}"),
        row["published"] and row["published"].to_native(),
    )


def get_vector_properties(model: str) -> tuple[str, str]:
    """Return a model's main vector property, and the staged one that replaces it temporarily."""
    return f"{model}Embedding", f"{model}EmbeddingStaged"


def bind_vector_property(schema: Schema, nodes: NodeSet, name: str) -> Schema:
    return schema.bind_nodes(nodes).add_names({"Node.vector": name, "Node.run": f"{name}Run"})


def find_name_conflicts(gateway: Gateway, model: str, requested: Claims) -> list[str]:
    """Return a message for each property, index or type that publishing needs but does not own."""
    owned = read_publication_state(gateway, model).claims
    conflicts = []
    for nodes in requested.nodes:
        for name in get_vector_properties(model):
            schema = bind_vector_property(gateway.schema, nodes, name)
            owns_property = any(nodes.label == other.label for other in owned.nodes)
            if gateway.read_rows(
                schema.load_query("publish/conflicting_vectors"), {"claimed": owns_property}
            ):
                conflicts.append(f"a property {name} on {nodes.label} nodes")
            values = {
                "index": name + nodes.name,
                "label": nodes.label,
                "property": name,
                "claimed": any(nodes.name == other.name for other in owned.nodes),
            }
            indexes = gateway.read_rows(schema.load_query("publish/conflicting_indexes"), values)
            conflicts += [f"an index {row['name']}" for row in indexes]
    for links in requested.links:
        query = links.bind_schema(gateway.schema).load_query("publish/conflicting_links")
        if gateway.read_rows(
            query, {"claimed": any(links.type == other.type for other in owned.links)}
        ):
            conflicts.append(f"{links.type} relationships")
    return [
        f"The graph has {conflict} that walklore did not create: rename that, or use --name."
        for conflict in sorted(conflicts)
    ]
