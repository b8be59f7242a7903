"""What a learner declares about itself. Importing this does not import torch or pandas."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Protocol

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from learners import LearnerError

Pattern = tuple[str, str, str]
"""The start label, the type and the end label of some relationships."""


def parse_time_bound(text: str) -> datetime:
    """Parse a year, an ISO date or time, or a number of days ago such as `90d`.

    Days are counted from midnight in UTC, so that all runs of one day read the same history.
    """
    if days := re.fullmatch(r"(\d{1,5})d", text):
        today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
        return today - timedelta(int(days[1]))
    bound = datetime.fromisoformat(f"{text}-01-01" if len(text) == 4 else text)
    return bound if bound.tzinfo else bound.replace(tzinfo=UTC)


def _validate_time_bound(text: str) -> str:
    try:
        parse_time_bound(text)
    except ValueError:
        raise ValueError("write a year, an ISO date or time, or days such as 90d") from None
    return text


def _split_names(value: Any) -> Any:
    if isinstance(value, str):
        return [name.strip() for name in value.split(",") if name.strip()]
    return value


TimeBound = Annotated[str, AfterValidator(_validate_time_bound)]
NameList = Annotated[tuple[str, ...], BeforeValidator(_split_names)]
"""A setting that the command line gives as comma-separated names."""


class PredictOptions(BaseModel):
    """The base of the settings that `predict` may change. A learner's config inherits its own."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Config(PredictOptions):
    """The base of a learner's settings. The seed and the device are not among them."""

    epochs: int = Field(20, ge=1, description="The most epochs; validation selects how many.")
    patience: int = Field(3, ge=1, description="Epochs without a better validation score to run.")
    since: TimeBound | None = None


@dataclass(frozen=True)
class TableSpec:
    """A table that a file of cypher/extract returns. Its first column is its key."""

    name: str
    parameters: Mapping[str, Any] = field(default_factory=dict)
    substitutions: Mapping[str, str] = field(default_factory=dict)
    """Standard names that the query reads as other standard names."""
    required_kind: str | None = None
    """If training requires rows in this table, the kind of data that provides them."""
    patterns: tuple[Pattern, ...] = ()
    """The relationships that the query reads, which `doctor` checks."""
    alternative_step: str = "`walklore init` to map your own"
    """What to do, other than ingesting, if the table is empty."""
    query_name: str | None = None
    """The file, if it is not `name`."""
    graph_names: Mapping[str, str] = field(default_factory=dict)
    """The graph's own names for the file's placeholders."""
    is_catalog: bool = False
    """Whether `Model.build_predictor` reads it. A predictor is given the others on each call."""


@dataclass(frozen=True)
class LinkSpec:
    """Scored relationships that a learner publishes between two standard labels."""

    name: str
    source: str
    target: str


@dataclass(frozen=True)
class DataPlan:
    """What a learner reads from a graph and writes into it, for one config."""

    config: Config
    """With the settings that the graph determines filled in."""
    tables: tuple[TableSpec, ...]
    labels: tuple[str, ...]
    """The labels that a run may give vectors."""
    bytes_per_node: int
    """An estimate of the training memory for each node that the tables read."""
    links: tuple[LinkSpec, ...] = ()
    node_keys: Mapping[str, str] = field(default_factory=dict)
    """If `labels` are the graph's own and not the standard ones, their key properties."""
    input_tables: tuple[TableSpec, ...] = ()
    """Smaller tables that replace `tables` when `predict` is given an input."""
    works_offline: bool = False
    """Whether `predict` works without tables, on a machine that has no database."""
    missing_vector_reason: str = "with no events or text to learn from"
    """Which nodes of a published label get no vector."""

    def split_tables[T](self, tables: Mapping[str, T]) -> tuple[dict[str, T], dict[str, T]]:
        """Return the catalog tables among `tables`, and the others, which are the histories."""
        names = {table.name for table in self.tables + self.input_tables if table.is_catalog}
        return (
            {name: table for name, table in tables.items() if name in names},
            {name: table for name, table in tables.items() if name not in names},
        )


class GraphSchema(Protocol):
    """The live graph, for a learner whose settings depend on it. Each call may send queries."""

    def list_patterns(self) -> list[Pattern]:
        """Return the kinds of relationship, the most frequent first."""

    def find_key(self, label: str) -> str | None:
        """Return the property that identifies the nodes of `label`, if one does."""


@dataclass(frozen=True)
class LearnerSpec:
    """A learner's package defines one as `SPEC`."""

    name: str
    config_type: type[Config]
    options_type: type[PredictOptions]
    presets: Mapping[str, Mapping[str, Any]]
    input_schema: str
    """The columns of `predict`'s input: papers, pairs, checkins, users or nodes."""
    build_plan: Callable[[Any, GraphSchema | None], DataPlan]
    """Without a graph, the config must be that of an earlier plan."""

    def build_config(self, preset: str, settings: Mapping[str, Any]) -> Config:
        """Return the config of `preset` with `settings` applied, or raise LearnerError."""
        if preset not in self.presets:
            raise LearnerError(
                f"{self.name} has no preset {preset!r}: choose from {', '.join(self.presets)}."
            )
        return self.validate_settings({**self.presets[preset], **settings})

    def validate_settings(self, settings: Mapping[str, Any]) -> Config:
        """Return the config with `settings`, or raise LearnerError for the first invalid one."""
        try:
            return self.config_type(**settings)
        except ValidationError as error:
            first = error.errors()[0]
            if first["type"] == "extra_forbidden":
                raise LearnerError(
                    f"{self.name} has no setting {first['loc'][0]!r}: "
                    f"choose from {', '.join(self.config_type.model_fields)}."
                ) from None
            cause = first["msg"].removeprefix("Value error, ")
            raise LearnerError(
                f"The setting {first['loc'][0]} cannot be {first['input']!r}: "
                f"{cause[0].lower()}{cause[1:]}."
            ) from None


@dataclass(frozen=True)
class SyntheticDataset:
    """Generated data with a planted signal. A learner's synthetic.py defines one as `DATASET`."""

    generate_rows: Callable[[int, float], dict[str, Any]]
    """From a seed and a scale, returns a DataFrame for each kind of data to ingest."""
    demo_settings: Mapping[str, Any]
    example_queries: Mapping[str, Mapping[str, Any]]
    """Shipped queries, with parameters that have a result on the data of seed 0 and scale 1."""
    test_settings: Mapping[str, Any]
    """Quick settings with which the learner beats its baselines at scale 0.7."""
    label_columns: tuple[str, ...]
    """An extracted table's name, then the list columns of it whose shuffling removes the signal.
    The entries of a single column are shuffled, and the rows of several."""
    unknown_queries: Mapping[str, Any]
    """The columns of an input for `predict` that has ids which are not in the data."""
