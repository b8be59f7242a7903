"""Run shipped queries and users' own Cypher."""

import re
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import pandas as pd
from neo4j import graph
from neo4j import time as neo4j_time

from graphstore import queries
from graphstore.gateway import Gateway
from graphstore.introspection import GraphInspector
from graphstore.publishing.state import read_publication_state
from graphstore.queries import Query
from graphstore.schema import NodeSet, Schema
from walklore.errors import WalkloreError

KEYED_NODE = re.compile(r":`(\w+)` \{`\w+`: \$(\w+)\}")
_PUBLISHED_TYPE = re.compile(r"`((?:[A-Z]+)_\w+)`")


def is_query_name(query: str) -> bool:
    """No Cypher statement is a single word."""
    return bool(re.fullmatch(r"[\w-]+", query))


def get_shipped_query(name: str) -> Query:
    """Return the query in the standard names."""
    name = name.replace("-", "_")
    if name not in queries.list_query_names("explore"):
        raise WalkloreError(f"There is no query {name!r}: see `walklore query --list`.")
    return queries.read_query(f"explore/{name}")


def list_shipped_queries() -> pd.DataFrame:
    shipped = {name: get_shipped_query(name) for name in queries.list_query_names("explore")}
    rows = [(name, ", ".join(query.examples), query.purpose) for name, query in shipped.items()]
    return pd.DataFrame(rows, columns=["name", "parameters", "purpose"])


def bind_shipped_parameters(name: str, parameters: Mapping[str, Any]) -> dict[str, Any]:
    query = get_shipped_query(name)
    if unknown := parameters.keys() - query.examples.keys():
        raise WalkloreError(
            f"The query has no parameter {min(unknown)!r}: "
            f"it takes {', '.join(query.examples) or 'none'}."
        )
    return query.bind_parameters(parameters)


def resolve_schema(gateway: Gateway, name: str, parameters: Mapping[str, Any]) -> Schema:
    """Return the graph's names, with the model and the labels that `parameters` select."""
    query = get_shipped_query(name)
    default_model = query.defaults.get("model", "")
    model = parameters.get("model", default_model)
    types = [
        t for t in _PUBLISHED_TYPE.findall(query.text) if t.startswith(f"{default_model.upper()}_")
    ]
    schema = gateway.schema.add_names({t: model.upper() + t[len(default_model) :] for t in types})
    if "among" not in query.examples or "label" not in parameters:
        return schema
    published = {nodes.name: nodes for nodes in read_publication_state(gateway, model).claims.nodes}
    label = parameters["label"]
    for placeholder, selected in (("Paper", label), ("Author", parameters.get("among") or label)):
        if selected not in published:
            raise WalkloreError(
                f"{model} has no published vectors for {selected}: "
                + (f"choose from {', '.join(sorted(published))}." if published else "train it.")
            )
        nodes = published[selected]
        key = f"{placeholder}.{placeholder.lower()}Id"
        schema = schema.add_names({placeholder: nodes.label, key: nodes.key})
    return schema


def prepare_query(
    gateway: Gateway, name: str, parameters: Mapping[str, Any]
) -> tuple[str, dict[str, Any]]:
    """Return a shipped query's Cypher, and its parameters with ids of the graph's key type."""
    query = get_shipped_query(name)
    schema = resolve_schema(gateway, name, parameters)
    values = dict(parameters)
    for label, parameter in set(KEYED_NODE.findall(query.text)):
        (values[parameter],) = convert_keys(
            gateway, schema.get_node_set(label), [values[parameter]]
        )
    return schema.load_query(query.name).text, values


def convert_keys(gateway: Gateway, nodes: NodeSet, keys: Sequence[Any]) -> list[str | int]:
    has_integer_keys = GraphInspector(gateway).has_integer_keys(nodes)
    return [
        int(key)
        if has_integer_keys and re.fullmatch(r"-?\d{1,19}", key) and abs(int(key)) < 2**63
        else key
        for key in map(str, keys)
    ]


def run_query(
    gateway: Gateway, cypher: str, parameters: Mapping[str, Any], write: bool
) -> pd.DataFrame:
    result = gateway.execute_cypher(cypher, parameters, write=write)
    rows = [[_convert_value(value) for value in row.values()] for row in result.rows]
    return pd.DataFrame(rows, columns=result.columns, dtype=object).infer_objects()


def _convert_value(value: Any) -> Any:
    """NodeSet and relationships become their properties, and paths lists of those."""
    if isinstance(value, graph.Path):
        steps = zip(value.relationships, value.nodes[1:], strict=True)
        value = [value.start_node, *chain.from_iterable(steps)]
    if isinstance(value, Mapping):
        return {name: _convert_value(child) for name, child in value.items()}
    if isinstance(value, list):
        return [_convert_value(child) for child in value]
    temporal = neo4j_time.DateTime | neo4j_time.Date | neo4j_time.Time
    return value.to_native() if isinstance(value, temporal) else value
