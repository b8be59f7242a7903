"""Load a run's predictor, and answer queries with it from the current graph."""

from typing import Any

import pandas as pd

from graphstore.kinds import INPUT_LAYOUTS
from graphstore.publishing.state import read_publication_state
from graphstore.readers.layout import ReadOptions
from graphstore.readers.reader import Reader, Source
from learners.arrays import Tables
from learners.registry import get_spec
from walklore.errors import WalkloreError
from walklore.plan import build_model_name
from walklore.runs import Run, build_run_config
from walklore.storage import read_arrays
from walklore.workspace import PathLike, Settings, Workspace
lazy from learners import devices, interfaces

MAX_TOP = 10_000
INPUT_BATCH_SIZE = 10_000


def load_predictor(run: Run, catalog: Tables, device: str) -> interfaces.Predictor[Any]:
    model_class = interfaces.get_model_class(run.learner)
    model = model_class(build_run_config(run), run.metadata.seed, devices.select_device(device))
    model.load_state(read_arrays(run.path / "weights"))
    return model.build_predictor(catalog)


def read_queries(learner: str, source: Source, options: ReadOptions) -> pd.DataFrame:
    reader = Reader(INPUT_LAYOUTS[get_spec(learner).input_schema], INPUT_BATCH_SIZE, options)
    frames = (pd.DataFrame(batch, dtype=object) for batch in reader.read_batches(source))
    return pd.concat(frames, ignore_index=True)


def predict_rows(
    workspace: Workspace,
    learner: str,
    queries: pd.DataFrame | None,
    top: int,
    run: Run | PathLike | None,
    name: str | None,
    settings: Settings | None,
    device: str,
) -> pd.DataFrame:
    """See `Walklore.predict`."""
    if not 1 <= top <= MAX_TOP:
        raise WalkloreError(f"top must be from 1 to {MAX_TOP:,}.")
    if run is None and workspace.home.has_database():
        run = read_publication_state(
            workspace.get_gateway(), build_model_name(learner, name)
        ).run_id
    run = workspace.find_run(learner, run, name)
    plan = workspace.build_run_plan(run, settings)
    tables = plan.data.tables
    if plan.data.works_offline and not workspace.home.has_database():
        tables = ()
    elif queries is not None and not plan.schema.custom_queries:  # Those imply another graph shape.
        tables = plan.data.input_tables or tables
    users = (
        queries["user_id"].unique().tolist()
        if queries is not None and "user_id" in queries
        else None
    )
    catalog, histories = plan.data.split_tables(workspace.extract_tables(plan, tables, users=users))
    workspace.progress("Loading the run", 0, None)
    predictor = load_predictor(run, catalog, device)
    workspace.progress("Predicting", 0, None)
    rows = predictor.predict_batch(queries, histories, plan.data.config, top)
    return workspace.drop_opted_out_users(plan, rows, "user_id") if users else rows
