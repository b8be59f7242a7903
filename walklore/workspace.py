"""What every operation works with: the home, the connection, and the saved runs."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from graphstore import Progress
from graphstore.extract import extract_table
from graphstore.gateway import Gateway
from graphstore.introspection import GraphInspector, Pattern
from learners.registry import get_spec
from learners.spec import TableSpec
from walklore import runs
from walklore.errors import WalkloreError
from walklore.home import Home
from walklore.plan import ModelPlan, build_model_name
from walklore.runs import Run

PathLike = str | os.PathLike[str]
Settings = Mapping[str, Any]


@dataclass
class Workspace:
    home: Home
    progress: Progress
    _gateway: Gateway | None = None

    def get_gateway(self) -> Gateway:
        """Return the connection with the current mapping. The local server is started if needed."""
        if self.home.server.has_exited():
            self.close_gateway()
        self._gateway = self._gateway or self.home.open_gateway(self.progress)
        self._gateway.schema = self.home.load_schema()
        return self._gateway

    def close_gateway(self) -> None:
        if self._gateway:
            self._gateway.close()
        self._gateway = None

    def find_run(self, learner: str, run: Run | PathLike | None, name: str | None = None) -> Run:
        """Return the run with the id or directory `run`, or else the model's latest."""
        directory = self.home.path / "runs"
        model = build_model_name(learner, name)
        if run is None:
            if not (saved_runs := runs.list_runs(directory, model)):
                raise WalkloreError(f"{model} has no run yet: run `walklore train {learner}`.")
            return saved_runs[-1]
        if not isinstance(run, Run):
            if not (path := self.find_run_directory(run)):
                raise WalkloreError(
                    f"There is no run {run} in {directory}: name another with --run."
                )
            run = runs.load_run(path)
        if run.learner != learner or (name and run.model != model):
            raise WalkloreError(f"{run.id} is a run of {run.model}: name one of {model}.")
        return run

    def find_run_directory(self, run: PathLike) -> Path | None:
        paths = (self.home.path / "runs" / run, Path(run))
        return next((path for path in paths if (path / "run.json").exists()), None)

    def build_plan(
        self, learner: str, name: str | None, preset: str, settings: Settings | None
    ) -> ModelPlan:
        """Return the plan for a new run. The graph is read only if the settings need it."""
        spec = get_spec(learner)
        model = build_model_name(learner, name)
        data = spec.build_plan(
            spec.build_config(preset, settings or {}), _LiveSchema(self.get_gateway)
        )
        return ModelPlan(learner, model, data, self.home.load_schema())

    def build_run_plan(self, run: Run, settings: Settings | None = None) -> ModelPlan:
        """Return the plan of `run`, with the prediction options in `settings` applied."""
        data = get_spec(run.learner).build_plan(runs.build_run_config(run, settings), None)
        return ModelPlan(run.learner, run.model, data, self.home.load_schema())

    def extract_tables(
        self, plan: ModelPlan, tables: Iterable[TableSpec], **values: Any
    ) -> dict[str, pd.DataFrame]:
        """Run each table's query, with `values` as further parameters."""
        frames = {}
        for table in tables:
            query, parameters = plan.build_query(table)
            rows = extract_table(self.get_gateway(), query, {**parameters, **values}, self.progress)
            # A shipped query omits the users who opted out, but a custom one might not.
            if (
                query.name in plan.schema.custom_queries
                and "user" in rows
                and table.name != "opted_out"
            ):
                rows = self.drop_opted_out_users(plan, rows, "user")
            frames[table.name] = rows
        return frames

    def drop_opted_out_users(
        self, plan: ModelPlan, rows: pd.DataFrame, column: str
    ) -> pd.DataFrame:
        users = rows[column].astype(str)
        tables = self.extract_tables(plan, [TableSpec("opted_out")], users=users.unique().tolist())
        return rows[~users.isin(tables["opted_out"]["user"].astype(str))].reset_index(drop=True)


@dataclass
class _LiveSchema:
    """A `GraphSchema` that connects on its first use."""

    get_gateway: Callable[[], Gateway]

    def list_patterns(self) -> list[Pattern]:
        return list(self._inspector.relationship_samples)

    def find_key(self, label: str) -> str | None:
        return self._inspector.find_key(label)

    @cached_property
    def _inspector(self) -> GraphInspector:
        return GraphInspector(self.get_gateway())
