"""The quality gate's rules, on hand-written run records."""

import pytest

from walklore import gate
from walklore.records import EvaluationRecord, RunRecord


def build_record(margin=0.2, case_count=1000, refit_score=0.6, degenerate=()):
    over = {"popularity": {"margin": margin, "se": 0.01}}
    margins = {"metric": "auc", "score": 0.5, "cases": case_count, "over": over}
    return RunRecord.model_construct(
        sizes={"events.items": 1000},
        evaluation=EvaluationRecord.model_construct(margins=margins),
        refit={"score": refit_score, "se": 0.01, "degenerate": degenerate},
    )


@pytest.mark.parametrize(
    ("new", "live", "cause"),
    [
        (build_record(0.17), build_record(), None),
        (build_record(-0.01), None, None),
        (build_record(-0.05), None, "below that of popularity"),
        (build_record(0.1), build_record(), "fell from the live run's"),
        (build_record(refit_score=0.3), None, "refitted on all data"),
        (build_record(refit_score=float("nan")), None, "refitted on all data"),
        (build_record(degenerate=["User"]), None, "User vectors"),
    ],
)
def test_judge_run(new, live, cause):
    verdict = gate.judge_run(new, gate.summarize_run(live) if live else {})
    assert verdict.passed if cause is None else cause in verdict.reasons[0]


def test_too_few_cases_are_noted():
    verdict = gate.judge_run(build_record(-0.5, case_count=5), gate.summarize_run(build_record()))
    assert verdict.passed and "5 test cases are too few" in verdict.notes[0]
