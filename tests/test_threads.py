"""Importing walklore limits spinning, in time for the OpenMP runtime that torch loads."""

import os
import subprocess
import sys

import pytest

from walklore.threads import SPIN_VARIABLES


@pytest.mark.skipif(sys.platform != "linux", reason="Only torch for Linux uses GNU OpenMP.")
@pytest.mark.parametrize(
    ("variables", "expected"),
    [({}, "300"), ({"GOMP_SPINCOUNT": "7"}, "7"), ({"OMP_WAIT_POLICY": "passive"}, "0")],
)
def test_openmp_reads_the_spin_limit_unless_the_user_sets_one(variables, expected):
    inherited = {name: value for name, value in os.environ.items() if name not in SPIN_VARIABLES}
    process = subprocess.run(
        [sys.executable, "-c", "import walklore, torch"],
        env=inherited | variables | {"OMP_DISPLAY_ENV": "verbose"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert f"GOMP_SPINCOUNT = '{expected}'" in process.stderr
