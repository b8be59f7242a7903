"""Time every shipped query that a graph can answer, and compare Camel's top 10 with Python's.

python benchmarks/queries.py HOME
"""

import sys
from functools import partial
from timeit import timeit

import numpy as np

from graphstore.publishing.state import read_publication_state
from graphstore.schema import quote_name
from walklore import Walklore, query_runner
from walklore.browser import guide

SEARCHES = {
    "likely_authors": ("Paper", "Author"),
    "similar_authors": ("Author", "Author"),
    "similar_papers": ("Paper", "Paper"),
}


def time_queries(lore):
    """Time each query warm, for 30 random nodes and for the one with the most relationships."""
    gateway, rng = lore._workspace.get_gateway(), np.random.default_rng(0)
    models = {
        model: read_publication_state(gateway, model)
        for model in lore.query("published_runs")["model"]
    }
    for name in lore.queries()["name"]:
        query = query_runner.get_shipped_query(name)
        results = (
            e
            for e in guide.iterate_examples(gateway, query, models)
            if len(run_query(lore, query, e))
        )
        if (example := next(results, None)) is None:
            continue
        cases = [example] * 31
        for label, parameter in query_runner.KEYED_NODE.findall(query.text)[:1]:
            nodes = query_runner.resolve_schema(gateway, name, example).get_node_set(label)
            keys = lore.query(
                f"MATCH (n:{quote_name(nodes.label)}) "
                "RETURN n[$key] AS key ORDER BY COUNT { (n)--() }",
                {"key": nodes.key},
            )["key"].tolist()
            cases = [example | {parameter: key} for key in [*rng.choice(keys, 30), keys[-1]]]
        for _ in range(3):
            seconds = [timeit(partial(run_query, lore, query, case), number=1) for case in cases]
        print(f"{name}: median {1000 * np.median(seconds):.0f} ms, hub {1000 * seconds[-1]:.0f} ms")


def run_query(lore, query, parameters):
    return lore.query(query.name.partition("/")[2], query.bind_parameters(parameters))


def compare_with_python(lore):
    run = lore.run("camel", read_publication_state(lore._workspace.get_gateway(), "camel").run_id)
    vectors = {label: run.vectors(label) for label in ("Paper", "Author")}
    for name, (source, target) in SEARCHES.items():
        same, others = [], vectors[target].div(np.linalg.norm(vectors[target], axis=1), axis=0)
        for key, vector in vectors[source].sample(200, random_state=0).iterrows():
            results = lore.query(name, {source.lower(): key}).iloc[:, 0]
            cosines = others @ vector / np.linalg.norm(vector)
            best = cosines.drop([key] * (source == target)).nlargest(10)
            # Authors of the same papers have the same vector, so scores are compared.
            same.append(np.allclose(cosines[results], best, atol=1e-6, rtol=0))
        print(f"{name}: the same top 10 in {sum(same)} of {len(same)}")


if __name__ == "__main__":
    with Walklore(sys.argv[1]) as client:
        time_queries(client)
        if "camel" in client.query("published_runs")["model"].tolist():
            compare_with_python(client)
