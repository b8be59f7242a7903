"""The learners, one package each, and the modules that they share. No Neo4j, and no printing."""

from collections.abc import Callable
from pathlib import Path

Progress = Callable[[str, int, int | None], None]
"""Receives a stage's label, its completed amount, and its total or None if that is unknown."""

LEARNER_NAMES = sorted(path.parent.name for path in Path(__file__).parent.glob("*/model.py"))


class LearnerError(Exception):
    """An expected failure. Its message is one sentence with the cause and the next step."""
