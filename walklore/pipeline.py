"""From the graph to a published run: check, extract, train, apply the quality gate, publish."""

import os
from pathlib import Path

import pandas as pd
import psutil

from graphstore.publishing.state import read_publication_state
from learners import ranks
from learners.registry import get_spec
from walklore import retention, runs, snapshots
from walklore.doctor import check_plan
from walklore.errors import WalkloreError, convert_errors
from walklore.operations import publish_run
from walklore.plan import ModelPlan, build_model_name
from walklore.runs import HeldBack, Run
from walklore.storage import generate_name
from walklore.workspace import PathLike, Settings, Workspace
lazy from learners import devices, distributed, interfaces, training

MAX_SEED = 2**32 - 1


def extract_snapshot(
    workspace: Workspace, learner: str, output: PathLike | None, settings: Settings | None
) -> Path:
    plan = workspace.build_plan(learner, None, "default", settings)
    tables = _check_and_extract(workspace, plan, will_publish=False)
    directory = Path(
        output or workspace.home.ensure_directory("snapshots") / generate_name(learner)
    )
    snapshots.save_snapshot(directory.resolve(), plan, tables)
    retention.prune_snapshots(workspace.home.path / "snapshots", learner)
    return directory.resolve()


def train_model(
    workspace: Workspace,
    learner: str,
    name: str | None,
    preset: str,
    settings: Settings | None,
    seed: int,
    device: str,
    snapshot: PathLike | None,
    publish: bool,
    force: bool,
) -> Run:
    """See `Walklore.train`."""
    if not 0 <= seed <= MAX_SEED:
        raise WalkloreError(f"The seed must be from 0 to {MAX_SEED}.")
    if ranks.get_world_size() > 1 and (run := _join_ranks(workspace, learner, device)):
        return run
    if snapshot:
        spec = get_spec(learner)
        settings = {**snapshots.read_snapshot_settings(Path(snapshot), learner), **(settings or {})}
        data = spec.build_plan(spec.build_config(preset, settings), None)
        plan = ModelPlan(
            learner, build_model_name(learner, name), data, workspace.home.load_schema()
        )
        tables = snapshots.load_snapshot(Path(snapshot), learner, plan)
        return runs.apply_gate(_fit_and_save(workspace, plan, tables, preset, seed, device), {})
    plan = workspace.build_plan(learner, name, preset, settings)
    run = _fit_and_save(
        workspace, plan, _check_and_extract(workspace, plan, publish), preset, seed, device
    )
    try:
        state = read_publication_state(workspace.get_gateway(), plan.model)
        retention.prune_runs(run.path.parent, plan.model, {state.run_id, *state.history})
        with convert_errors():
            return (
                publish_run(workspace, run, force)
                if publish
                else runs.apply_gate(run, state.summary)
            )
    except HeldBack:
        raise
    except WalkloreError as error:
        raise WalkloreError(f"Run {run.id} is saved but not published. {error}") from error


def _join_ranks(workspace: Workspace, learner: str, device: str) -> Run | None:
    """Return None at once on rank 0. Another rank joins the fits, and returns the saved run."""
    if not interfaces.get_model_class(get_spec(learner).name).is_distributed:
        raise WalkloreError(f"{learner} trains in one process: run it without torchrun.")
    launcher = psutil.Process().parent()
    directory = (
        workspace.home.ensure_directory("runs") / f".{launcher.pid}-{launcher.create_time()}.draft"
    )
    directory.mkdir(exist_ok=True)
    with distributed.convert_rank_errors():
        distributed.join_process_group(directory / os.environ["TORCHELASTIC_RESTART_COUNT"])
        return training.run_worker_rank(devices.select_device(device)) if ranks.get_rank() else None


def _check_and_extract(
    workspace: Workspace, plan: ModelPlan, will_publish: bool
) -> dict[str, pd.DataFrame]:
    gateway = workspace.get_gateway()
    workspace.progress("Checking the graph", 0, None)
    for finding in check_plan(gateway, plan, workspace.home.ensure_directory("."), will_publish):
        if finding.status == "failure":
            raise WalkloreError(finding.detail)
        if finding.status == "warning":
            workspace.progress(f"Warning: {finding.detail}", 0, 0)
    return workspace.extract_tables(plan, plan.data.tables)


def _fit_and_save(
    workspace: Workspace,
    plan: ModelPlan,
    tables: dict[str, pd.DataFrame],
    preset: str,
    seed: int,
    device_name: str,
) -> Run:
    workspace.progress("Loading PyTorch", 0, None)
    arguments = plan.data.config, seed, devices.select_device(device_name)
    with (
        retention.lock_checkpoint_directory(
            workspace.home.ensure_directory("training"),
            plan.model,
            (*arguments, ranks.get_world_size()),
            tables,
        ) as directory,
        distributed.convert_rank_errors(),
    ):
        result = training.train_learner(
            plan.learner, tables, *arguments, workspace.progress, checkpoint_directory=directory
        )
        workspace.progress("Saving the run", 0, None)
        path = workspace.home.ensure_directory("runs") / generate_name(plan.model)
        return distributed.broadcast_object(runs.save_run(path, plan, tables, result, preset))
