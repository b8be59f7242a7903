"""metapath2vec's settings, and what the graph itself supplies where they are not given."""

from dataclasses import replace
from typing import Any, Literal

from pydantic import Field, field_validator

from learners import LearnerError
from learners.metapath import MetaPath, Step, format_meta_path, parse_meta_path
from learners.spec import Config, GraphSchema, Pattern

MAX_PROPOSED_PATHS = 12


class Metapath2vecConfig(Config):
    epochs: int = Field(9, ge=1)
    patience: int = Field(2, ge=1)

    meta_paths: tuple[str, ...] = ()
    keys: dict[str, str] = Field(default_factory=dict)
    time_property: str = "time"

    dimension: int = Field(128, ge=2, le=4096)
    loss: Literal["softmax", "logistic"] = "softmax"
    window: int = Field(4, ge=1, le=50)
    centres: float = Field(1.2, gt=0, le=1000)
    negatives: int = Field(2048, ge=1, le=20_000)
    sharpness: float = Field(13.0, gt=0, le=50)
    learning_rate: float = Field(0.2, gt=0)
    batch_size: int = Field(512, ge=1)

    @field_validator("meta_paths", mode="before")
    @classmethod
    def _normalize_meta_paths(cls, value: Any) -> Any:
        patterns = value.split(";") if isinstance(value, str) else value
        paths = (parse_meta_path(str(pattern)) for pattern in patterns if str(pattern).strip())
        return tuple(dict.fromkeys(map(format_meta_path, paths)))

    def parse_paths(self) -> list[MetaPath]:
        return [parse_meta_path(pattern) for pattern in self.meta_paths]

    def list_labels(self) -> list[str]:
        return sorted({step.source for path in self.parse_paths() for step in path})

    def list_patterns(self) -> list[Pattern]:
        steps = (step for path in self.parse_paths() for step in path)
        return sorted({pattern for step in steps for pattern, _ in step.list_directions()})


PAPER = {"loss": "logistic", "window": 7, "negatives": 5}


def resolve_config(config: Metapath2vecConfig, graph: GraphSchema) -> Metapath2vecConfig:
    """Propose meta-paths if there are none, direct the steps that have no arrow, and find keys."""
    patterns = graph.list_patterns()
    paths = config.parse_paths() or _propose_paths(
        [p for p in patterns if graph.find_key(p[0]) and graph.find_key(p[2])]
    )
    directed = (tuple(_resolve_direction(step, patterns) for step in path) for path in paths)
    config = config.model_copy(update={"meta_paths": tuple(map(format_meta_path, directed))})
    labels = sorted({label for pattern in patterns for label in pattern[::2]})
    keys = {}
    for label in config.list_labels():
        if label not in labels:
            raise LearnerError(
                f"No relationship of the graph touches the label {label}: "
                f"choose from {', '.join(labels[:20]) or 'none, since it is empty'}."
            )
        if not (key := config.keys.get(label) or graph.find_key(label)):
            raise LearnerError(
                f"No property tells the {label} nodes apart: "
                "give them a key, and name it under [keys] in walklore.toml."
            )
        keys[label] = key
    return config.model_copy(update={"keys": keys})


def _propose_paths(patterns: list[Pattern]) -> list[MetaPath]:
    """Return a round trip for each pattern. The first is tested, so it is the most frequent."""
    if not patterns:
        raise LearnerError("The graph has no relationships between nodes with keys: ingest some.")
    steps = [Step(*p, None if p[0] == p[2] else True) for p in patterns[:MAX_PROPOSED_PATHS]]
    steps.sort(key=lambda step: step.source == step.target)
    return [(s,) if s.source == s.target else (s, s.reverse_direction()) for s in steps]


def _resolve_direction(step: Step, patterns: list[Pattern]) -> Step:
    directions = [is_forward for p, is_forward in step.list_directions() if p in patterns]
    return replace(step, outgoing=directions[0]) if len(directions) == 1 else step
