"""Run directories: a training's settings, its evaluation, its weights and its outputs."""

import platform
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from importlib.metadata import distribution, version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from graphstore.publishing.outputs import NodeVectors, RunOutputs
from learners.arrays import Array, Tables
from learners.registry import get_spec
from learners.spec import Config
from walklore import gate, storage
from walklore.errors import WalkloreError, convert_errors
from walklore.plan import ModelPlan
from walklore.records import RUN_FORMAT, EvaluationRecord, RunRecord, Verdict
lazy from learners.interfaces import Vectors
lazy from learners.training import TrainingResult

MAP_POINT_COUNT = 1500
PACKAGES = ("walklore", "torch", "numpy", "pandas", "scipy", "scikit-learn")


@dataclass(frozen=True)
class Run:
    """One finished training, stored in the directory `path`."""

    path: Path
    record: dict[str, Any] = field(repr=False)
    """The contents of run.json."""
    receipt: list[dict[str, Any]] | None = field(default=None, repr=False)
    """What was written, if the call that returned this run published it."""

    @cached_property
    def metadata(self) -> RunRecord:
        """`record`, with typed fields."""
        with storage.detect_corruption(self.path / "run.json"):
            return RunRecord.model_validate(self.record)

    @property
    def id(self) -> str:
        return self.metadata.id

    @property
    def learner(self) -> str:
        return self.metadata.learner

    @property
    def model(self) -> str:
        """The learner, with the name that the run was given, if any."""
        return self.metadata.model

    @property
    def verdict(self) -> Verdict | None:
        """The quality gate's latest decision, with `passed`, `reasons` and `notes`."""
        return self.metadata.gate

    @property
    def metrics(self) -> pd.DataFrame:
        """A row per scorer, the model's and the baselines', on the same held-out cases."""
        return pd.DataFrame(self.metadata.evaluation.rows)

    @property
    def details(self) -> dict[str, pd.DataFrame]:
        """Further tables of the evaluation, by title."""
        return {
            title: pd.DataFrame(rows) for title, rows in self.metadata.evaluation.details.items()
        }

    @convert_errors()
    def vectors(self, label: str) -> pd.DataFrame:
        """Return the vectors that this run publishes for `label`, indexed by key.

        Raises:
            WalkloreError: If the run has no vectors for `label`, or its files are damaged.
        """
        if label not in self.metadata.labels:
            raise WalkloreError(
                f"This run has vectors for {' and '.join(self.metadata.labels)} only."
            )
        arrays = storage.read_arrays(self.path / "vectors")
        return pd.DataFrame(arrays[f"{label}.values"], index=arrays[f"{label}.keys"].tolist())


class HeldBack(WalkloreError):
    """The quality gate kept `run` from being published. The run is saved."""

    def __init__(self, run: Run) -> None:
        self.run = run
        super().__init__(
            f"Run {run.id} is saved but held back, since "
            f"{'; '.join(run.verdict.reasons if run.verdict else [])}: "
            f"to go ahead, run `walklore publish {run.learner} --run {run.id} --force`."
        )


def save_run(
    directory: Path, plan: ModelPlan, tables: Tables, result: TrainingResult, preset: str
) -> Run:
    model = result.model
    catalog, histories = plan.data.split_tables(tables)
    with storage.create_atomic_directory(directory) as draft:
        storage.write_arrays(draft / "weights", model.get_state())
        outputs = model.build_predictor(catalog).compute_outputs(histories)
        storage.write_arrays(
            draft / "vectors",
            {f"{label}.{k}": a for label, v in outputs.vectors.items() for k, a in vars(v).items()},
        )
        sample = _sample_map_points(outputs.vectors, result.map_groups.groups)
        sample.to_parquet(draft / "map.parquet", index=False)
        for name, rows in outputs.links.items():
            rows.to_parquet(draft / f"{name}.parquet", index=False)
        degenerate = [label for label, v in outputs.vectors.items() if _is_degenerate(v.values)]
        record = RunRecord(
            id=directory.name,
            learner=plan.learner,
            created=datetime.now(UTC).isoformat(),
            model=plan.model,
            preset=preset,
            sizes=gate.count_input_values(tables),
            seed=model.seed,
            device=model.device.type,
            config=model.config.model_dump(),
            versions=_get_versions(),
            labels=list(outputs.vectors),
            links=[link for link in plan.data.links if link.name in outputs.links],
            evaluation=EvaluationRecord(**asdict(result.evaluation)),
            refit={**result.refit_check, "degenerate": degenerate},
            map=result.map_groups.title,
            curve=result.curve,
        )
        storage.write_record(draft / "run.json", RUN_FORMAT, record.model_dump(exclude={"gate"}))
    return load_run(directory)


def load_run(directory: Path) -> Run:
    return Run(directory, storage.read_record(directory / "run.json", RUN_FORMAT))


def list_runs(directory: Path, model: str = "*") -> list[Run]:
    """Return the runs of `model`, oldest first."""
    paths = (path.parent for path in directory.glob(f"{model}-[0-9]*/run.json"))
    runs = (load_run(path) for path in paths if not path.name.startswith("."))
    return sorted(runs, key=lambda run: run.metadata.created)


def apply_gate(run: Run, live_summary: gate.Summary) -> Run:
    """Return `run` with the quality gate's verdict, which is also saved."""
    record = run.record | {"gate": gate.judge_run(run.metadata, live_summary).model_dump()}
    with suppress(OSError):  # A run on a read-only disk can still be published.
        storage.write_record(run.path / "run.json", RUN_FORMAT, record)
    return replace(run, record=record)


def load_outputs(run: Run, plan: ModelPlan) -> RunOutputs:
    """Return the outputs that were saved after training."""
    arrays = storage.read_arrays(run.path / "vectors")
    with storage.detect_corruption(run.path):
        vectors = {
            label: NodeVectors(arrays[f"{label}.keys"].tolist(), arrays[f"{label}.values"])
            for label in run.metadata.labels
        }
        links = {
            k.name: pd.read_parquet(run.path / f"{k.name}.parquet") for k in run.metadata.links
        }
    return map_outputs(run, plan, vectors, links)


def map_outputs(
    run: Run,
    plan: ModelPlan,
    vectors: Mapping[str, Vectors | NodeVectors],
    links: Mapping[str, pd.DataFrame],
) -> RunOutputs:
    """Return a model's outputs under the names that they get in the graph."""
    return RunOutputs(
        run.id,
        {
            plan.map_label(label): NodeVectors(list(v.keys), v.values)
            for label, v in vectors.items()
        },
        {plan.map_link(link): links[link.name] for link in run.metadata.links},
    )


def build_run_config(run: Run, settings: Mapping[str, Any] | None = None) -> Config:
    """Return the config of `run` with `settings`, which must be prediction options."""
    spec = get_spec(run.learner)
    if fixed := set(settings or ()) - set(options := spec.options_type.model_fields):
        raise WalkloreError(
            f"{min(fixed)} cannot be set when predicting: "
            f"{spec.name} takes {', '.join(options) or 'no settings'} there."
        )
    return spec.validate_settings({**run.metadata.config, **(settings or {})})


def _get_versions() -> dict[str, str | None]:
    """DGL is bundled, so its version is in walklore's metadata: see scripts/bundle_dgl.py."""
    return {
        "python": platform.python_version(),
        **{package: version(package) for package in PACKAGES},
        "dgl": distribution("walklore").read_text("extra_metadata/dgl_version"),
    }


def _sample_map_points(
    vectors: Mapping[str, Vectors], groups: Mapping[str, pd.Series]
) -> pd.DataFrame:
    """Return the label, row and group of the vectors that the report draws."""
    rng = np.random.default_rng(0)
    groups = groups or {label: pd.Series(label, v.keys) for label, v in vectors.items()}
    frames = []
    for label, key_groups in groups.items():
        usable = np.flatnonzero(vectors[label].values.any(1))
        rows = rng.permutation(usable)[: MAP_POINT_COUNT // len(groups)]
        row_groups = key_groups.reindex(vectors[label].keys[rows]).astype("string").array
        frames.append(pd.DataFrame({"label": label, "row": rows, "group": row_groups}))
    return pd.concat(frames)


def _is_degenerate(vectors: Array) -> bool:
    """Return whether most vectors are zero or not finite, or all the others are equal."""
    usable = np.isfinite(vectors).all(1) & vectors.any(1)
    are_equal = usable.sum() >= gate.MIN_CASES and np.ptp(vectors[usable], axis=0).max() < 1e-6
    return bool(are_equal or usable.sum() < len(vectors) / 2)
