"""Clear and inspect the graph of a test."""

from extracted import generate_rows


def clear_graph(lore):
    lore.query("MATCH (n) DETACH DELETE n", write=True)
    for name in lore.query("SHOW VECTOR INDEXES YIELD name")["name"]:
        lore.query("DROP INDEX $name", {"name": name}, write=True)
    lore.query("DROP CONSTRAINT walkloreRunModel IF EXISTS", write=True)


def ingest_synthetic_rows(lore, learner, scale):
    for kind, rows in generate_rows(learner, scale).items():
        lore.ingest(kind, rows)


def list_indexes(lore):
    return sorted(lore.query("SHOW INDEXES YIELD name")["name"])


def dump_graph(lore):
    """Return every node and relationship as text, sorted so that the load order has no effect."""
    nodes = lore.query("MATCH (n) RETURN labels(n), properties(n)")
    links = lore.query(
        "MATCH (a)-[r]->(b) RETURN properties(a), type(r), properties(r), properties(b)"
    )
    rows = [*nodes.to_numpy().tolist(), *links.to_numpy().tolist()]
    return sorted(repr([sorted(c.items()) if isinstance(c, dict) else c for c in r]) for r in rows)
