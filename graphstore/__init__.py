"""Everything that touches Neo4j. Imports neither torch nor the learners, and prints nothing."""

from collections.abc import Callable

Progress = Callable[[str, int, int | None], None]
"""Receives a stage's label, its completed amount, and its total or None if that is unknown."""


class StoreError(Exception):
    """An expected failure. Its message is one sentence with the cause and the next step."""
