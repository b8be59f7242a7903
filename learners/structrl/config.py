"""StructRL's settings. The defaults are the `default` preset."""

from typing import Literal

from pydantic import Field

from learners.spec import Config, PredictOptions, TimeBound


class StructrlOptions(PredictOptions):
    profile: bool = False
    at_time: bool = False
    until: TimeBound | None = None


class StructrlConfig(Config, StructrlOptions):
    epochs: int = Field(8, ge=1)
    patience: int = Field(2, ge=1)

    top: int = Field(5, ge=1, le=100)

    dimension: int = Field(64, ge=2, le=1024)
    substructures: Literal["both", "nodes", "circles"] = "both"
    circle_length: int = Field(3, ge=2, le=8)
    min_moves: int = Field(1, ge=1)
    adversary: float = Field(0.1, ge=0)
    autoencoder_epochs: int = Field(40, ge=1)

    counts: bool = True
    learning_rate: float = Field(0.01, gt=0)


PAPER = {"counts": False, "epochs": 40, "patience": 5}
