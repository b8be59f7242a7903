"""Build the guide from cypher/explore, with ids for which each query has a result."""

import json
import re
from collections.abc import Iterator
from typing import Any

from graphstore import Progress, queries
from graphstore.gateway import Gateway
from graphstore.publishing.state import PublicationState, read_publication_state
from graphstore.queries import Query
from learners import LEARNER_NAMES
from walklore import query_runner, templates, walks

FIRST_QUERIES = (
    "graph_schema meta_path_walks transitions places routines history_graph recommendations "
    "likely_authors inferred_profile nearest"
).split()
"""These open the guide. The other queries follow by name."""

_PARAMETER = re.compile(r'"(?:[^"\\]|\\.)*"|`[^`]*`|\$(\w+)')


def render_guide(gateway: Gateway, progress: Progress) -> str:
    published = gateway.read_rows(gateway.schema.load_query("explore/published_runs"))
    models = {row["model"]: read_publication_state(gateway, row["model"]) for row in published}
    names = list(dict.fromkeys([*FIRST_QUERIES, *queries.list_query_names("explore")]))
    slides = []
    for index, name in enumerate(names):
        progress("Finding examples", index, len(names))
        query = query_runner.get_shipped_query(name)
        for parameters in iterate_examples(gateway, query, models):
            text, values = query_runner.prepare_query(
                gateway, name, query.bind_parameters(parameters)
            )
            rows = query_runner.run_query(gateway, text, values, write=False)
            if len(rows):
                is_drawn = "for Browser to draw" in query.purpose
                slide = {
                    "name": name,
                    "title": name.replace("_", " ").capitalize(),
                    "purpose": query.purpose,
                    "cypher": inline_parameters(text, values),
                    "rows": [] if is_drawn else rows[:3].to_dict("records"),
                }
                slides.append(slide)
                break
    unpublished = sorted(set(LEARNER_NAMES) - {model.partition("_")[0] for model in models})
    return templates.render_template(
        queries.ROOT / "browser/guide.html", slides=slides, unpublished=unpublished
    )


def inline_parameters(text: str, values: dict[str, Any]) -> str:
    """Return the statement with literals for parameters, since one click runs one statement."""
    statement = "\n".join(line for line in text.splitlines() if not line.lstrip().startswith("//"))
    return _PARAMETER.sub(
        lambda match: _format_literal(values[match[1]]) if match[1] else match[0], statement
    )


def _format_literal(value: Any) -> str:
    if isinstance(value, dict):
        return (
            "{"
            + ", ".join(f"{key}: {_format_literal(child)}" for key, child in value.items())
            + "}"
        )
    if isinstance(value, list):
        return f"[{', '.join(map(_format_literal, value))}]"
    return json.dumps(value, ensure_ascii=False)


def iterate_examples(
    gateway: Gateway, query: Query, models: dict[str, PublicationState]
) -> Iterator[dict[str, Any]]:
    name = query.name.partition("/")[2]
    default_model = query.defaults.get("model")
    constants: dict[str, Any] = {}
    if "attribute" in query.examples:
        if not (rows := gateway.read_rows(gateway.schema.load_query("schema/example_attribute"))):
            return
        constants["attribute"] = rows[0]["name"]
    if "authors" in query.examples:
        keys = _find_example_keys(
            gateway, gateway.schema.get_node_set("Author").bind_placeholder("Node"), None, ["WROTE"]
        )
        steps = [
            {k: v for k, v in s.items() if v is not None} for s in walks.build_hops(gateway, "APA")
        ]
        yield {"authors": keys, "path": steps}
        return
    for model in (
        sorted(models, key=lambda name: (name != default_model, name)) if default_model else [""]
    ):
        if name not in ("nearest", "similar_users") and model.partition("_")[0] != (
            default_model or ""
        ):
            continue
        parameters = {**constants, "model": model}
        if "label" in query.examples:
            parameters["label"] = min(nodes.name for nodes in models[model].claims.nodes)
        names = query_runner.resolve_schema(gateway, name, parameters)
        types = [
            names[relationship] for relationship in re.findall(r"[:|]`([A-Z_]{4,})`", query.text)
        ]
        run_property = f"{model}EmbeddingRun" if "run.property" in query.text else None
        published_types = [
            relationship for relationship in types if relationship.startswith(model.upper() + "_")
        ]
        if not (keyed := query_runner.KEYED_NODE.findall(query.text)):
            yield parameters
        for label, parameter in keyed[:1]:
            required_types = types if name == "audience" else published_types or types
            for key in _find_example_keys(
                gateway,
                names.get_node_set(label).bind_placeholder("Node"),
                run_property,
                required_types,
            ):
                yield {**parameters, parameter: key}


def _find_example_keys(
    gateway: Gateway, placeholders: dict[str, str], run_property: str | None, types: list[str]
) -> list[Any]:
    query = gateway.schema.add_names(placeholders).load_query("schema/example_keys")
    types = [*types, *map(gateway.schema.__getitem__, types)]
    return [
        row["key"] for row in gateway.read_rows(query, {"property": run_property, "types": types})
    ]
