"""The checks that `doctor` prints, and that `train` runs first."""

import shutil
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
import psutil

from graphstore import StoreError
from graphstore.checks import Finding, GraphChecker
from graphstore.gateway import Gateway
from graphstore.publishing.state import find_name_conflicts
from learners import LEARNER_NAMES, LearnerError
from walklore.errors import WalkloreError
from walklore.plan import ModelPlan
from walklore.workspace import Settings, Workspace

BASE_MEMORY_BYTES = 1e9
BYTES_PER_RELATIONSHIP = 400


def check_learners(
    workspace: Workspace, learner: str | None, name: str | None, settings: Settings | None
) -> pd.DataFrame:
    """See `Walklore.doctor`."""
    if settings and not learner:
        raise WalkloreError("Settings belong to one learner: name it.")
    rows: list[dict[str, Any]] = []
    for index, current in enumerate(learners := [learner] if learner else LEARNER_NAMES):
        workspace.progress("Checking the graph", index, len(learners))
        try:
            plan = workspace.build_plan(current, name, "default", settings)
            home = workspace.home.ensure_directory(".")
            findings = check_plan(workspace.get_gateway(), plan, home, will_publish=True)
        except LearnerError as error:
            findings = [Finding("failure", "data", str(error))]
        if not learner and findings[-1].subject == "data":
            rows.append({"learner": current, **asdict(findings[-1]), "status": "skipped"})
        else:
            rows += [{"learner": current, **asdict(finding)} for finding in findings]
    return pd.DataFrame(rows)


def check_plan(gateway: Gateway, plan: ModelPlan, home: Path, will_publish: bool) -> list[Finding]:
    """A last finding with the subject `data` means that the graph has no data for this learner."""
    checker = GraphChecker(gateway)
    findings = list(dict.fromkeys(_check_schema(checker, plan, will_publish)))
    if will_publish:
        findings.append(checker.check_write_access())
        conflicts = find_name_conflicts(gateway, plan.model, plan.build_claims())
        findings += [Finding("failure", "names", conflict) for conflict in conflicts]
    findings += _check_resources(checker, plan, home)
    if all(finding.status != "failure" for finding in findings):
        findings += _check_data(checker, plan)
    return findings


def _check_schema(checker: GraphChecker, plan: ModelPlan, will_publish: bool) -> Iterator[Finding]:
    published_nodes = plan.build_claims().nodes if will_publish else frozenset()
    patterns = [
        (pattern, plan.build_query(table)[0].name in plan.schema.custom_queries)
        for table in plan.data.tables
        for pattern in table.patterns
    ]
    labels = dict.fromkeys(label for pattern, _ in patterns for label in pattern[::2])
    for nodes in map(plan.map_label, labels):
        yield from checker.check_nodes(nodes, nodes in published_nodes)
    for pattern in dict.fromkeys(pattern for pattern, is_custom in patterns if not is_custom):
        yield from checker.check_relationships(*plan.map_pattern(*pattern))
    yield from checker.check_opt_out()


def _check_data(checker: GraphChecker, plan: ModelPlan) -> Iterator[Finding]:
    for table in plan.data.tables:
        query, parameters = plan.build_query(table)
        if not table.required_kind and query.name not in plan.schema.custom_queries:
            continue
        try:
            has_rows = checker.has_rows(query, parameters)
        except StoreError as error:
            yield Finding("failure", query.name, f"The query {query.name} failed. {error}")
            return
        if table.required_kind and not has_rows:
            period = f" since {plan.data.config.since}" if plan.data.config.since else ""
            yield Finding(
                "failure",
                "data",
                f"The graph has no {table.required_kind}{period} for {plan.learner} to learn from: "
                f"run `walklore ingest {table.required_kind} FILE`, or {table.alternative_step}.",
            )
            return


def _check_resources(checker: GraphChecker, plan: ModelPlan, home: Path) -> Iterator[Finding]:
    """The estimates are rough, so only a need far above what is free is a failure."""
    node_bytes = sum(checker.node_counts.values()) * plan.data.bytes_per_node
    relationship_bytes = sum(checker.relationship_counts.values()) * BYTES_PER_RELATIONSHIP
    resources = {
        "memory": (
            BASE_MEMORY_BYTES + node_bytes + relationship_bytes,
            psutil.virtual_memory().available,
        ),
        "disk": (1e7 + node_bytes / 2, shutil.disk_usage(home).free),
    }
    for subject, (required, free) in resources.items():
        detail = (
            f"Training needs about {required / 1e9:.2f} GB of {subject}; {free / 1e9:.2f} is free"
        )
        if required <= free:
            yield Finding("ok", subject, f"{detail}.")
        else:
            advice = f"{detail}: free some, or learn from less with --since."
            yield Finding("failure" if required > 3 * free else "warning", subject, advice)
