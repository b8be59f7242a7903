"""What can be known about a GPU without one. test_cuda.py does the rest on a real one."""

import json
import os
import subprocess
import sys
from pathlib import Path

import extracted
import pytest
import torch

from learners import LearnerError, devices

ROOT = Path(__file__).parents[1]


def test_steps_have_fixed_shapes_and_never_synchronize():
    pytest.importorskip("triton")
    process = subprocess.run(
        [sys.executable, ROOT / "tests/stand_in_device.py"],
        env=os.environ | {"PYTHONPATH": str(ROOT / "benchmarks")},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr[-3000:]
    reports = [json.loads(line) for line in process.stdout.splitlines()]
    assert {report["learner"] for report in reports} == set(extracted.SETTINGS)
    for report in reports:
        assert report["device_difference"] < 1e-5, report
        assert report["compared_steps"] > 5 and report["most_distinct_traces"] == 1, report
        assert report["synchronizations"] == [], report


def test_each_rank_selects_its_own_gpu(monkeypatch):
    selected = []
    cuda = {"is_available": lambda: True, "device_count": lambda: 2, "set_device": selected.append}
    for name, stub in (cuda | {"current_device": lambda: selected[-1]}).items():
        monkeypatch.setattr(torch.cuda, name, stub)
    for name, value in {"TORCHELASTIC_RUN_ID": "x", "WORLD_SIZE": "3", "LOCAL_RANK": "1"}.items():
        monkeypatch.setenv(name, value)
    assert (devices.select_device("auto"), devices.select_device("cpu").type) == (
        torch.device("cuda:1"),
        "cpu",
    )
    monkeypatch.setenv("LOCAL_RANK", "2")
    with pytest.raises(LearnerError, match="more ranks than GPUs"):
        devices.select_device("auto")
