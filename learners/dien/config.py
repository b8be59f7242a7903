"""DIEN's settings. The defaults are the `default` preset."""

from typing import Literal

from pydantic import Field

from learners.spec import Config, NameList, PredictOptions, TimeBound


class DienOptions(PredictOptions):
    repeats: bool = False
    eligible: str | None = None
    candidates: int = Field(50, ge=1, le=10_000)
    explain: int = Field(0, ge=0, le=50)
    until: TimeBound | None = None


class DienConfig(Config, DienOptions):
    epochs: int = Field(15, ge=1)
    patience: int = Field(2, ge=1)

    source: Literal["interactions", "ratings", "checkins"] = "interactions"
    actions: NameList = ()
    user_properties: NameList = ()
    split: Literal["auto", "time", "user"] = "auto"

    top: int = Field(10, ge=1, le=100)

    dimension: int = Field(32, ge=1, le=512)
    history: int = Field(50, ge=1, le=1000)
    gru: Literal["augru", "agru", "aigru"] = "augru"
    auxiliary: Literal["softmax", "pair", "none"] = "softmax"
    alpha: float = Field(1.0, ge=0)
    titles: bool = True
    shortcuts: bool = True
    dropout: float = Field(0.3, ge=0, lt=1)
    id_dropout: float = Field(0.1, ge=0, lt=1)
    half_life: float = Field(0.2, ge=0)
    learning_rate: float = Field(0.005, gt=0)
    batch_size: int = Field(2048, ge=2)

    # Validation chooses these unless they are set.
    vector_weight: float | None = Field(None, ge=0, le=1)
    slope: float | None = Field(None, gt=0)


PAPER = {
    "dimension": 18,
    "auxiliary": "pair",
    "titles": False,
    "shortcuts": False,
    "dropout": 0.0,
    "id_dropout": 0.0,
    "half_life": 0.0,
    "vector_weight": 0.0,
}
