"""Camel's settings. The defaults are the `default` preset."""

from typing import Literal

from pydantic import Field, field_validator

from learners.camel.paths import parse_letter_path
from learners.spec import Config, NameList


class CamelConfig(Config):
    epochs: int = Field(9, ge=1)
    patience: int = Field(2, ge=1)
    test_year: int | None = None
    top: int = Field(10, ge=1, le=100)

    dimension: int = Field(128, ge=2, le=1024)
    tokens: int = Field(100, ge=1, le=2000)
    term_dimension: int = Field(384, ge=0, le=3000)
    term_dropout: float = Field(0.25, ge=0, lt=1)
    profiles: bool = True
    ranker: bool = True

    meta_paths: NameList = ("APA", "APPA", "APVPA")
    walks: int = Field(5, ge=1, le=100)
    walk_length: int = Field(20, ge=3, le=200)
    window: int = Field(6, ge=1, le=50)
    walk_pairs: int = Field(2, ge=1, le=1000)

    loss: Literal["margin", "softmax"] = "softmax"
    margin: float = Field(0.1, ge=0)
    gamma: float = Field(0.5, ge=0)
    l2: float = Field(0.0, ge=0)
    learning_rate: float = Field(0.01, gt=0)
    batch_size: int = Field(512, ge=1)

    # Validation chooses these two unless they are set.
    activity_weight: float | None = Field(None, ge=0)
    vector_weight: float | None = Field(None, ge=0)

    @field_validator("meta_paths")
    @classmethod
    def _validate_meta_paths(cls, paths: tuple[str, ...]) -> tuple[str, ...]:
        for letters in paths:
            parse_letter_path(letters)
            if "P" not in letters:
                raise ValueError("a meta-path to train on passes a paper, as AOAPA does")
        return paths


PAPER = {
    "epochs": 60,
    "patience": 8,
    "term_dimension": 0,
    "profiles": False,
    "ranker": False,
    "walk_pairs": 16,
    "loss": "margin",
    "gamma": 0.1,
    "l2": 0.001,
    "learning_rate": 0.001,
    "batch_size": 64,
}
