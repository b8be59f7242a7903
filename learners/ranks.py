"""This process's rank among those that `torchrun` started. Alone, it is rank 0 of 1."""

import os


def _read_variable(name: str, default: int) -> int:
    """Other launchers set these variables too, for jobs that are not walklore's."""
    return int(os.environ[name]) if "TORCHELASTIC_RUN_ID" in os.environ else default


def get_rank() -> int:
    return _read_variable("RANK", 0)


def get_world_size() -> int:
    return _read_variable("WORLD_SIZE", 1)


def get_local_rank() -> int:
    """Return the rank among the processes of this host."""
    return _read_variable("LOCAL_RANK", 0)


def is_single_host() -> bool:
    return _read_variable("LOCAL_WORLD_SIZE", 1) == get_world_size()
