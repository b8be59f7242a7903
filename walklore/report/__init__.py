"""One self-contained HTML page about a run."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from learners import LEARNER_NAMES
from learners.charts import Chart
from walklore import runs
from walklore.errors import WalkloreError
from walklore.prediction import load_predictor
from walklore.report import charts
from walklore.runs import Run
from walklore.templates import render_template
from walklore.workspace import PathLike, Workspace


def write_report(
    workspace: Workspace,
    run: Run | PathLike | None,
    output: PathLike | None,
    user: str | int | None,
) -> Path:
    """See `Walklore.report`."""
    run = run if isinstance(run, Run) else _find_any_run(workspace, run)
    user_charts = []
    if user is not None:
        plan = workspace.build_run_plan(run)
        tables = workspace.extract_tables(plan, plan.data.tables, users=[str(user)])
        catalog, histories = plan.data.split_tables(tables)
        user_charts.append(
            load_predictor(run, catalog, "cpu").build_user_chart(histories, str(user))
        )
    workspace.progress("Drawing", 0, None)
    path = Path(output or f"{run.id}.html")
    path.write_text(_render_page(run, user_charts))
    return path


def _find_any_run(workspace: Workspace, run: PathLike | None) -> Run:
    if (
        run is not None
        and str(run) not in LEARNER_NAMES
        and (path := workspace.find_run_directory(run))
    ):
        return runs.load_run(path)
    matches = [r for r in runs.list_runs(workspace.home.path / "runs") if run in (None, r.model)]
    if not matches:
        raise WalkloreError(f"There is no run {run or 'yet'}: see `walklore runs`.")
    return matches[-1]


def _render_page(run: Run, user_charts: Sequence[Chart]) -> str:
    evaluation = run.metadata.evaluation
    stored_charts = (Chart(**chart) for chart in evaluation.charts if chart["rows"])
    with charts.apply_style():
        figures = [
            *([charts.draw_scores(run.metrics)] if evaluation.rows else []),
            *charts.draw_curves(pd.DataFrame(run.metadata.curve)),
            *charts.draw_vector_map(run),
            *map(charts.draw_chart, [*stored_charts, *user_charts]),
        ]
    rows = run.metrics.drop(columns="baseline", errors="ignore").to_dict("records")
    tables = {"All figures": rows, **evaluation.details}
    return render_template(
        Path(__file__).with_name("page.html"), run=run, figures=figures, tables=tables
    )
