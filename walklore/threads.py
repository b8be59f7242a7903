"""Limit how long the idle threads of OpenMP and OpenBLAS spin before they sleep."""

import os

SPIN_VARIABLES = {"GOMP_SPINCOUNT": "300", "OPENBLAS_THREAD_TIMEOUT": "16"}
"""In iterations, and as the base-2 logarithm of CPU cycles."""


def limit_thread_spinning() -> None:
    """Set SPIN_VARIABLES, unless the user has. The libraries read them when they are loaded.

    By default a thread spins for milliseconds at each barrier. Beside another busy process, it then
    holds the core that the awaited thread needs. With no spinning at all, every parallel operation
    pays for a wake-up, which slows training on idle cores.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        for name, value in SPIN_VARIABLES.items():
            os.environ.setdefault(name, value)
