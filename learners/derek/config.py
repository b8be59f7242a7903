"""DEREK's settings. The defaults are the `default` preset."""

from typing import Literal

from pydantic import Field

from learners.spec import Config, NameList, PredictOptions


class DerekOptions(PredictOptions):
    min_confidence: float = Field(0.5, ge=0, le=1)
    min_ratings: int = Field(5, ge=0)


class DerekConfig(Config, DerekOptions):
    epochs: int = Field(12, ge=1)

    attributes: NameList = ()
    source: Literal["auto", "ratings", "interactions"] = "auto"

    fill: Literal["top", "dif", "none"] = "none"
    fill_count: int = Field(50, ge=1)
    dimension: int = Field(128, ge=2, le=1024)
    shared: bool = True
    tfidf: bool = True
    shortcuts: bool = True
    kernel: bool = True
    dropout: float = Field(0.6, ge=0, lt=1)
    l1: float = Field(1e-5, ge=0)
    l2: float = Field(5e-4, ge=0)
    learning_rate: float = Field(0.004, gt=0)


PAPER = {
    "epochs": 6,
    "fill": "top",
    "tfidf": False,
    "shortcuts": False,
    "kernel": False,
    "dropout": 0.0,
    "l2": 1e-3,
    "learning_rate": 0.001,
}
