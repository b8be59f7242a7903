"""Time each model's answer for one node, through Cypher, Python and the command line.

Cypher is the shipped query's text, sent by the driver. Calls that load a model run once.
"""

import subprocess
import sys
from functools import partial
from pathlib import Path

import pandas as pd
from database import start_server, time_once, time_warm

from graphstore.publishing.state import read_publication_state
from learners.interfaces import get_model_class
from walklore import query_runner
from walklore.browser import guide

QUERIES = {
    "camel": ("likely_authors", lambda example: {"id": "new", "title": "Graph layout"}),
    "derek": ("inferred_profile", lambda example: {"user_id": example["user"]}),
    "dien": ("recommendations", lambda example: {"user_id": example["user"]}),
    "metapath2vec": ("nearest", lambda example: {"id": example["id"]}),
    "structrl": ("next_categories", lambda example: {"user_id": example["user"]}),
}
"""For each learner, its main query, and a builder of the matching input row of `predict`."""


def build_command(home, *arguments):
    command = [sys.executable, "-m", "walklore", "--home", home, *arguments]
    return partial(subprocess.run, command, check=True, capture_output=True)


def time_interfaces(home, lore, driver, model):
    (name, build_row), gateway = QUERIES[model], lore._workspace.get_gateway()
    examples = guide.iterate_examples(
        gateway,
        query_runner.get_shipped_query(name),
        {model: read_publication_state(gateway, model)},
    )
    example = next(example for example in examples if len(lore.query(name, example)))
    text, values = query_runner.prepare_query(
        gateway, name, query_runner.bind_shipped_parameters(name, example)
    )
    options = [f"--param={key}={value}" for key, value in example.items()]
    pd.DataFrame([build_row(example)]).to_csv(input_path := Path(home, "input.csv"), index=False)
    report_path = Path(home, "report.html")
    get_model_class(model)  # Imports are the command line's cost, not a running program's.
    return (
        f"{1000 * time_warm(partial(driver.execute_query, text, values)):.0f}",
        f"{1000 * time_warm(partial(lore.query, name, example)):.0f}",
        f"{1000 * time_warm(build_command(home, 'query', name, *options)):,.0f}",
        f"{time_once(partial(lore.predict, model, input_path)):.1f}",
        f"{time_once(build_command(home, 'predict', model, '--input', input_path)):.1f}",
        f"{time_once(build_command(home, 'report', model, '--output', report_path)):.1f}",
    )


def iterate_rows(homes):
    queries = "Query: Cypher, ms", "Python, ms", "CLI, ms"
    yield "Model", "Graph", *queries, "`predict` one: Python, s", "CLI, s", "`report`, s"
    for graph, home in homes.items():
        with start_server(home) as (lore, driver):
            for model in lore.query("published_runs")["model"]:
                yield f"`{model}`", graph, *time_interfaces(home, lore, driver, model)
