"""The three parts of a learner: a model learns, its predictor answers, and a task measures."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from types import MappingProxyType
from typing import Any, ClassVar

import pandas as pd
import torch

from learners import LearnerError
from learners.arrays import Array, State, Tables
from learners.charts import Chart
from learners.checkpoint import Checkpoint
from learners.spec import Config, PredictOptions


@dataclass(frozen=True)
class Epoch:
    loss: float
    phase: str = "training"
    """Only training epochs are validated and counted. Other phases precede them."""


@dataclass(frozen=True)
class Vectors:
    """One vector per key, such that cosine similarity ranks as the model does."""

    keys: Array
    values: Array


@dataclass(frozen=True)
class ModelOutputs:
    vectors: dict[str, Vectors]
    """By label."""
    links: dict[str, pd.DataFrame] = field(default_factory=dict)
    """By the name of a LinkSpec: the source's key, the target's key, then the properties."""


class Predictor[O: PredictOptions](ABC):
    """Answers queries about one catalog. It does no I/O, and a call changes no later result."""

    @abstractmethod
    def predict_batch(
        self, queries: pd.DataFrame | None, histories: Tables, options: O, top: int
    ) -> pd.DataFrame:
        """Return at most `top` results for each query.

        Args:
            queries: Rows in the learner's input schema, or None for every stored subject.
            histories: The current tables that are not catalog tables.
            options: The settings for this call.
            top: The length of a ranking.
        """

    @abstractmethod
    def compute_outputs(self, histories: Tables) -> ModelOutputs:
        """Return what is published. A node whose data has not changed gets the same outputs."""

    def build_user_chart(self, histories: Tables, user: str) -> Chart:
        """Return a chart of `user`, who is the only user in `histories`."""
        raise LearnerError("This learner has no chart of one user: leave out --user.")


class Model[C: Config, D](ABC):
    """Learns from data of type D. A learner's model.py names its subclass `MODEL`."""

    is_distributed: ClassVar[bool] = False
    """Whether `fit_epochs` divides its batches between the ranks of `torchrun`."""

    def __init__(self, config: C, seed: int, device: torch.device) -> None:
        self.config = config
        self.seed = seed
        self.device = device

    @abstractmethod
    def fit_epochs(self, data: D, checkpoint: Checkpoint) -> Iterator[Epoch]:
        """Train on `data`, and yield after each epoch with the model ready to predict.

        A loop takes its epochs from `checkpoint.iterate_epochs`, so that it can be resumed.
        """

    @abstractmethod
    def get_state(self) -> State:
        """Return a copy that further training does not change."""

    @abstractmethod
    def load_state(self, state: State) -> None: ...

    @abstractmethod
    def build_predictor(self, catalog: Tables) -> Predictor[Any]:
        """Return a predictor for `catalog`, which may be newer than the training data.

        The work that grows with the catalog is done here or on first use, and not on each call.
        The predictor shares the model's weights, so it is valid until the model trains again.
        """


@dataclass(frozen=True)
class Fold[D, Q]:
    """Training data, and cases whose labels it does not contain."""

    training_data: D
    cases: Q


@dataclass(frozen=True)
class TaskReport:
    protocol: str
    """A sentence on the split and the number of cases."""
    charts: list[Chart] = field(default_factory=list)
    """None of them shows a single person."""
    details: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """Further tables, by title."""


@dataclass(frozen=True)
class MapGroups:
    """How the report colours its map of the vectors."""

    title: str = "label"
    groups: dict[str, pd.Series] = field(default_factory=dict)
    """For some labels, the group of each key. If there are none, the labels are the groups."""


class Task[D, Q, S](ABC):
    """Splits data of type D, and measures scorers of type S on held-out cases of type Q.

    It never fits a model, and uses one only through its predictor. A learner's task.py names its
    subclass `TASK`.
    """

    gate_metric: ClassVar[str]
    """The metric that the quality gate compares."""
    ungated_baselines: ClassVar[tuple[str, ...]] = ()
    """Baselines that are reported, but that a run need not match to be published."""
    min_improvement: ClassVar[float] = 0
    """A smaller gain in the validation score is noise, and does not make an epoch the best."""

    all_data: D
    validation_fold: Fold[D, Q]
    catalog: Tables = MappingProxyType({})
    """What predictors are built from during evaluation. It must contain no held-out label."""
    untested_reason: str
    """Why nothing was measured, if there is no test fold."""

    @abstractmethod
    def __init__(self, tables: Tables, config: Any, seed: int) -> None:
        """Split `tables`, or raise LearnerError if they cannot be learned from."""

    def compute_validation_score(self, predictor: Any) -> float | None:
        """Return a score where higher is better, or None without validation cases."""
        return None

    def tune_parameters(self, predictor: Any) -> dict[str, Any]:
        """Return settings, selected on the validation cases, for the fits that follow."""
        return {}

    @abstractmethod
    def iterate_test_folds(self) -> Iterator[Fold[D, Q]]:
        """Yield the folds that have enough cases to measure."""

    @abstractmethod
    def sample_refit_cases(self) -> Q:
        """Return cases on which to check the model that was refitted on `all_data`."""

    @abstractmethod
    def build_scorers(self, predictor: Any, cases: Q) -> dict[str, S]:
        """Return the model's scorers by name."""

    @abstractmethod
    def build_baselines(self, fold: Fold[D, Q]) -> dict[str, S]:
        """Return scorers by name, fitted on the training data of `fold`."""

    @abstractmethod
    def compute_metrics(self, scorer: S, cases: Q) -> pd.DataFrame:
        """Return a row per case. By default each column is a metric, with NaN where it has none."""

    def collect_metrics(self, results: pd.DataFrame) -> dict[str, Array]:
        """Return the values whose mean is each metric, from the rows of `compute_metrics`.

        The first metric is the headline.
        """
        columns = {name: results[name].dropna().to_numpy(float) for name in results}
        return {name: values for name, values in columns.items() if len(values)}

    def select_gate_scorer(self, names: list[str]) -> str:
        """Return which of the model's scorers the quality gate judges."""
        return names[0]

    @abstractmethod
    def build_report(self, results: Mapping[str, pd.DataFrame], predictor: Any) -> TaskReport:
        """Describe the test from each scorer's `results` and the last fold's `predictor`."""

    def build_map_groups(self, tables: Tables) -> MapGroups:
        return MapGroups()


def get_model_class(learner: str) -> type[Model[Any, Any]]:
    return resolve_name(f"learners.{learner}.model:MODEL")


def get_task_class(learner: str) -> type[Task[Any, Any, Any]]:
    return resolve_name(f"learners.{learner}.task:TASK")
