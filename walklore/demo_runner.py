"""Run every learner from end to end, on synthetic data and on a server of its own."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from graphstore import Progress
from graphstore.local.server import SHORT_JOB_VARIABLES
from learners import LEARNER_NAMES
from learners.registry import get_synthetic_dataset
from walklore.client import Walklore
from walklore.home import Home
from walklore.runs import Run

HOME = ".walklore-demo"


@dataclass(frozen=True)
class ExampleQuery:
    query: str
    parameters: dict[str, Any]
    rows: pd.DataFrame


@dataclass(frozen=True)
class DemoResult:
    results: list[tuple[Run, list[ExampleQuery]]]
    browser: str


def demo(progress: Progress | None = None) -> DemoResult:
    """Ingest synthetic data in `.walklore-demo`, then train, publish and query every learner.

    The NEO4J_ variables are ignored, so synthetic data never reaches a real graph.

    Args:
        progress: As for `Walklore`.

    Returns:
        `results`, with each run and its example queries, and `browser`, the URL of Neo4j Browser.
    """
    datasets = {name: get_synthetic_dataset(name) for name in LEARNER_NAMES}
    # An empty mapping in the home overrides one beside it, which would be for a real graph.
    (Home(Path(HOME), {}).ensure_directory(".") / "walklore.toml").touch()
    with (
        Walklore(HOME, environment=SHORT_JOB_VARIABLES, progress=progress) as lore,
        Walklore(HOME, environment=SHORT_JOB_VARIABLES) as background_lore,
        ThreadPoolExecutor(1) as background,
    ):
        # The server and PyTorch each use a core, so their work overlaps.
        torch_import = background.submit(import_module, "torch._dynamo")  # Optimizers import it.
        for generate_rows in dict.fromkeys(dataset.generate_rows for dataset in datasets.values()):
            for kind, rows in generate_rows(0, 1.0).items():
                lore.ingest(kind, rows)
        torch_import.result()
        futures = []
        for name, dataset in datasets.items():
            run = lore.train(name, settings=dataset.demo_settings, publish=False)
            futures.append((run, background.submit(_publish_and_query, background_lore, run)))
        if progress:
            progress("Publishing", 0, None)
        return DemoResult(
            [(run, future.result()) for run, future in futures], lore.db_status()["browser"]
        )


def _publish_and_query(lore: Walklore, run: Run) -> list[ExampleQuery]:
    lore.publish(run.learner, run, force=True)
    examples = get_synthetic_dataset(run.learner).example_queries.items()
    return [ExampleQuery(name, dict(values), lore.query(name, values)) for name, values in examples]
