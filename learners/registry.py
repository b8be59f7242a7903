"""Find a learner's declarations by its name, without importing torch."""

from pkgutil import resolve_name

from learners import LEARNER_NAMES, LearnerError
from learners.spec import LearnerSpec, SyntheticDataset


def get_spec(name: str) -> LearnerSpec:
    if name not in LEARNER_NAMES:
        raise LearnerError(f"There is no learner {name!r}: choose from {', '.join(LEARNER_NAMES)}.")
    return resolve_name(f"learners.{name}:SPEC")


def get_synthetic_dataset(name: str) -> SyntheticDataset:
    return resolve_name(f"learners.{name}.synthetic:DATASET")
