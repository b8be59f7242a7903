"""The layering, the module graph and the names, checked on the source's syntax trees."""

import ast
import re
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter

import pytest
from manual_pages import ROOT

from learners import LEARNER_NAMES

FORBIDDEN_IMPORTS = {
    "graphstore": {"learners", "walklore", "torch", "dgl", "click", "rich", "pickle"},
    "learners": {"graphstore", "walklore", "neo4j", "click", "rich", "pickle"},
    "walklore": {"dgl", "pickle"},
}
TREES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text()
    )
    for package in FORBIDDEN_IMPORTS
    for path in (ROOT / package).rglob("*.py")
}


def find_imports(module):
    """Return the modules that `module` imports anywhere, lazily or not."""
    imports = set()
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            imports |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            imports |= {name if name in TREES else node.module for name in names}
    return imports


def find_imported_packages(module):
    return {name.partition(".")[0] for name in find_imports(module)}


@pytest.mark.parametrize("package", FORBIDDEN_IMPORTS)
def test_layer_imports_nothing_forbidden_and_never_prints(package):
    for module in (name for name in TREES if name.partition(".")[0] == package):
        assert not FORBIDDEN_IMPORTS[package] & find_imported_packages(module), module
        assert not re.search(r"(?<![.\w])print\(", ast.unparse(TREES[module])), module


def test_imports_have_no_cycle():
    graph = {module: find_imports(module) & TREES.keys() for module in TREES}
    assert set(TopologicalSorter(graph).static_order()) == TREES.keys()


def test_shared_modules_import_no_learner():
    learner = re.compile(rf"learners\.({'|'.join(LEARNER_NAMES)})\b")
    shared = [name for name in TREES if name.startswith("learners") and not learner.match(name)]
    assert [name for name in shared if any(map(learner.match, find_imports(name)))] == []


def test_class_names_are_unique():
    nodes = (node for tree in TREES.values() for node in ast.walk(tree))
    counts = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in counts.items() if count > 1] == []


def test_one_module_imports_dgl():
    assert [name for name in TREES if "dgl" in find_imported_packages(name)] == ["learners.graph"]


def test_light_commands_do_not_import_torch(server, lore, tmp_path):
    (tmp_path / "papers.csv").write_text("id,title\n1,One\n")
    for arguments in (["--help"], ["ingest", "papers", "papers.csv"], ["query", "RETURN 1"]):
        command = [sys.executable, "-X", "importtime", "-m", "walklore", *arguments]
        process = subprocess.run(command, env=server, cwd=tmp_path, capture_output=True, text=True)
        assert process.returncode == 0
        assert re.search(r"\| +click$", process.stderr, re.MULTILINE)
        assert not re.search(r"\| +torch$", process.stderr, re.MULTILINE)
        if arguments == ["--help"]:
            assert not re.search(r"\| +(neo4j|pandas)$", process.stderr, re.MULTILINE)
