"""The fields of run.json."""

from typing import Any

from pydantic import BaseModel

from learners.spec import LinkSpec

RUN_FORMAT = 1


class Verdict(BaseModel, frozen=True):
    """The quality gate's decision."""

    passed: bool
    reasons: list[str]
    """Why the run is held back."""
    notes: list[str]
    """What could not be judged."""


class EvaluationRecord(BaseModel):
    """See `learners.evaluation.Evaluation`."""

    protocol: str
    rows: list[dict[str, Any]]
    details: dict[str, list[dict[str, Any]]]
    margins: dict[str, Any] | None
    charts: list[dict[str, Any]]


class RunRecord(BaseModel):
    format: int = RUN_FORMAT
    id: str
    learner: str
    created: str
    model: str
    preset: str
    sizes: dict[str, int]
    """The number of values in each column of the input tables."""
    seed: int
    device: str
    config: dict[str, Any]
    versions: dict[str, str | None]
    labels: list[str]
    links: list[LinkSpec]
    evaluation: EvaluationRecord
    refit: dict[str, Any]
    """The last fit's `score` and `se` on test cases, and the labels with `degenerate` vectors."""
    map: str
    """What the groups in map.parquet are."""
    curve: list[dict[str, Any]]
    gate: Verdict | None = None
