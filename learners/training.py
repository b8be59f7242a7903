"""The training protocol: fit, select settings on validation data, test, and refit on all data."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import torch

from learners import LearnerError, Progress, distributed
from learners.arrays import Tables
from learners.checkpoint import Checkpoint
from learners.evaluation import Evaluation, check_refit, evaluate_predictors
from learners.interfaces import MapGroups, Model, Predictor, Task, get_model_class, get_task_class
from learners.spec import Config


@dataclass(frozen=True)
class TrainingResult:
    model: Model[Any, Any]
    """Fitted on all data, with the settings that validation selected."""
    evaluation: Evaluation
    curve: list[dict[str, Any]]
    """The phase, loss, validation score and seconds of each epoch of the first fit."""
    refit_check: dict[str, float]
    """The last fit's `score` and `se` on test cases, which it was trained on."""
    map_groups: MapGroups


@dataclass(frozen=True)
class _FitRequest:
    """A fit that rank 0 asks the other ranks to join."""

    model_class: type[Model[Any, Any]]
    config: Config
    seed: int
    data: Any
    checkpoint: Checkpoint


def train_learner(
    learner: str,
    tables: Tables,
    config: Config,
    seed: int,
    device: torch.device,
    progress: Progress,
    *,
    final_refit: bool = True,
    checkpoint_directory: Path | None = None,
) -> TrainingResult:
    """Run the protocol. With the `checkpoint_directory` of an interrupted call, resume that."""
    paths = (checkpoint_directory and checkpoint_directory / f"{n}.safetensors" for n in count())
    task = get_task_class(learner)(tables, config, seed)
    model = get_model_class(learner)(config, seed, device)
    first_data = task.validation_fold.training_data
    curve = fit_model(model, first_data, "Fitting", progress, task, next(paths))
    progress("Choosing settings", 0, None)
    tuned_settings = task.tune_parameters(model.build_predictor(task.catalog))
    model.config = config = model.config.model_copy(update=tuned_settings)

    def refit_model(data: Any, label: str) -> Model[Any, Any]:
        refitted = get_model_class(learner)(config, seed, device)
        fit_model(refitted, data, label, progress, None, next(paths))
        return refitted

    def fit_predictor(data: Any) -> Predictor[Any]:
        fitted = model if data is first_data else refit_model(data, "Refitting for the test")
        return fitted.build_predictor(task.catalog)

    evaluation = evaluate_predictors(task, fit_predictor, progress)
    refit_check = {}
    if final_refit:
        del model  # Its memory is needed for the largest fit.
        model = refit_model(task.all_data, "Refitting on all data")
    if final_refit and evaluation.margins:
        progress("Checking the refit", 0, None)
        refit_check = check_refit(task, model.build_predictor(task.catalog))
    return TrainingResult(model, evaluation, curve, refit_check, task.build_map_groups(tables))


def fit_model(
    model: Model[Any, Any],
    data: Any,
    label: str,
    progress: Progress,
    task: Task[Any, Any, Any] | None = None,
    checkpoint_path: Path | None = None,
) -> list[dict[str, Any]]:
    """Fit `model`, and return its learning curve.

    With a `task`, stop when the validation score no longer improves, and restore the best epoch.
    """
    checkpoint = Checkpoint(checkpoint_path)
    curve = checkpoint.saved.get("curve", [])
    best = checkpoint.saved.get("best")
    if not checkpoint.saved.get("finished"):
        report_epoch = partial(progress, f"{label}, resumed" if curve else label)
        distributed.broadcast_object(
            _FitRequest(type(model), model.config, model.seed, data, checkpoint.copy_read_only())
        )
        with _seed_generators(model):
            best = _run_epochs(model, data, checkpoint, report_epoch, task, curve)
    if best is not None:
        model.load_state(best["state"])
        model.config = model.config.model_copy(update={"epochs": best["epoch"]})
    if checkpoint_path and not checkpoint.saved.get("finished"):
        best = best or {"epoch": model.config.epochs, "state": model.get_state()}
        checkpoint.save_result(finished=True, curve=curve, best=best)
    return curve


def run_worker_rank(device: torch.device) -> Any:
    """On a rank other than 0, join each fit, and return what rank 0 broadcasts after the last."""
    while isinstance(request := distributed.broadcast_object(), _FitRequest):
        model = request.model_class(request.config, request.seed, device)
        with _seed_generators(model):
            for _ in model.fit_epochs(request.data, request.checkpoint):
                if not distributed.broadcast_object():
                    break
    return request


@contextmanager
def _seed_generators(model: Model[Any, Any]) -> Iterator[None]:
    with torch.random.fork_rng([model.device] if model.device.type == "cuda" else []):
        torch.manual_seed(model.seed)
        yield


def _run_epochs(
    model: Model[Any, Any],
    data: Any,
    checkpoint: Checkpoint,
    report_epoch: Callable[[int, int], None],
    task: Task[Any, Any, Any] | None,
    curve: list[dict[str, Any]],
) -> dict[str, Any] | None:
    """Append to `curve`, and return the best validated `epoch` with its `score` and `state`."""
    best = checkpoint.saved.get("best")
    epoch_count = sum(point["phase"] == "training" for point in curve)
    start = time.perf_counter() - (curve[-1]["seconds"] if curve else 0)
    report_epoch(epoch_count, model.config.epochs)
    for epoch in model.fit_epochs(data, checkpoint):
        if checkpoint.has_pending_loops():
            distributed.broadcast_object(True)
            continue
        if not math.isfinite(epoch.loss):
            raise LearnerError("The loss is no longer finite: try a lower learning_rate.")
        epoch_count += epoch.phase == "training"
        score = None
        if task and epoch.phase == "training":
            score = task.compute_validation_score(model.build_predictor(task.catalog))
        seconds = round(time.perf_counter() - start, 2)
        curve.append(
            {"phase": epoch.phase, "loss": epoch.loss, "validation": score, "seconds": seconds}
        )
        if (
            task
            and score is not None
            and (best is None or score > best["score"] + task.min_improvement)
        ):
            best = {"score": score, "epoch": epoch_count, "state": model.get_state()}
        has_stalled = best is not None and epoch_count - best["epoch"] >= model.config.patience
        if not distributed.broadcast_object(epoch_count < model.config.epochs and not has_stalled):
            break
        checkpoint.save_progress(curve=curve, best=best)
        report_epoch(epoch_count, model.config.epochs)
    return best
