"""The exception that users of walklore catch."""

from collections.abc import Iterator
from contextlib import contextmanager

from graphstore import StoreError
from learners import LearnerError


class WalkloreError(Exception):
    """An expected failure. Its message is one sentence with the cause and the next step."""


@contextmanager
def convert_errors() -> Iterator[None]:
    """Raise the expected failures of the lower layers as WalkloreError. Also a decorator."""
    try:
        yield
    except (StoreError, LearnerError) as error:
        raise WalkloreError(str(error)) from error
    except OSError as error:
        path = f" ({error.filename})" if error.filename else ""
        raise WalkloreError(
            f"{error.strerror or error}{path}: put that right and run this again."
        ) from error
