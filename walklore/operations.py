"""Select which run the graph shows, and keep its outputs up to date."""

from dataclasses import replace

import pandas as pd

from graphstore.gateway import Row
from graphstore.publishing.outputs import RunOutputs
from graphstore.publishing.publisher import Publisher
from graphstore.publishing.state import read_publication_state
from walklore import gate, runs
from walklore.errors import WalkloreError
from walklore.plan import ModelPlan, build_model_name
from walklore.prediction import load_predictor
from walklore.runs import HeldBack, Run
from walklore.workspace import Workspace

RUN_COLUMNS = ["run", "model", "created", "state", "metric", "score", "margin"]


def publish_run(workspace: Workspace, run: Run, force: bool) -> Run:
    """Return `run` with its receipt. The live run is not gated, since that only repairs it."""
    state = read_publication_state(workspace.get_gateway(), run.model)
    if state.run_id != run.id:
        run = runs.apply_gate(run, state.summary)
        if run.verdict and not run.verdict.passed and not force:
            raise HeldBack(run)
    plan = workspace.build_run_plan(run)
    receipt = create_publisher(workspace, run.model).publish_run(
        runs.load_outputs(run, plan), gate.summarize_run(run.metadata)
    )
    return replace(run, receipt=_annotate_receipt(plan, receipt))


def refresh_models(workspace: Workspace, model: str | None, device: str) -> pd.DataFrame:
    """Refresh `model`, or every published model, and return the receipt."""
    gateway = workspace.get_gateway()
    published = gateway.read_rows(gateway.schema.load_query("explore/published_runs"))
    if not (rows := [row for row in published if model in (None, row["model"])]):
        raise WalkloreError(f"{model or 'A model'} must be published first: run `train`.")
    receipt = []
    for run in (workspace.find_run(row["model"].partition("_")[0], row["run"]) for row in rows):
        plan = workspace.build_run_plan(run)
        tables = workspace.extract_tables(plan, plan.data.tables)
        if any(table.required_kind and tables[table.name].empty for table in plan.data.tables):
            raise WalkloreError(
                f"The graph has nothing left for {run.model} to read: load it, or unpublish that."
            )
        workspace.progress(f"Applying {run.model}", 0, None)
        catalog, histories = plan.data.split_tables(tables)
        outputs = load_predictor(run, catalog, device).compute_outputs(histories)
        changes = create_publisher(workspace, run.model).refresh_run(
            runs.map_outputs(run, plan, outputs.vectors, outputs.links)
        )
        receipt += _annotate_receipt(plan, changes)
    return pd.DataFrame(receipt)


def roll_back_model(workspace: Workspace, learner: str, name: str | None) -> Run:
    def load_run(run_id: str) -> tuple[RunOutputs, gate.Summary]:
        run = workspace.find_run(learner, run_id)
        return runs.load_outputs(run, workspace.build_run_plan(run)), gate.summarize_run(
            run.metadata
        )

    publisher = create_publisher(workspace, build_model_name(learner, name))
    return workspace.find_run(learner, publisher.roll_back_run(load_run))


def describe_runs(workspace: Workspace, learner: str | None) -> pd.DataFrame:
    learner = learner and build_model_name(learner, None)
    saved_runs = [
        r for r in runs.list_runs(workspace.home.path / "runs") if learner in (None, r.learner)
    ]
    models = {run.model for run in saved_runs if workspace.home.has_database()}
    states = {model: read_publication_state(workspace.get_gateway(), model) for model in models}
    rows = []
    for run in saved_runs:
        status = "held back" if run.verdict and not run.verdict.passed else "saved"
        if state := states.get(run.model):
            status = (
                "live"
                if run.id == state.run_id
                else "earlier"
                if run.id in state.history
                else status
            )
        margins = run.metadata.evaluation.margins or {"over": {}}
        margin = min((over["margin"] for over in margins["over"].values()), default=None)
        figures = margins.get("metric"), margins.get("score"), margin
        rows.append((run.id, run.model, run.metadata.created[:19], status, *figures))
    return pd.DataFrame(rows, columns=RUN_COLUMNS)


def create_publisher(workspace: Workspace, model: str) -> Publisher:
    return Publisher(workspace.get_gateway(), model, workspace.progress)


def _annotate_receipt(plan: ModelPlan, receipt: list[Row]) -> list[Row]:
    reason = (
        f"nodes {plan.data.missing_vector_reason}, that opted out, or that are newer than the run"
    )
    return [row | {"why_without": reason if row["without_vector"] else None} for row in receipt]
