"""Hatchling build hook that bundles DGL into walklore's wheel.

DGL has no wheel for Python 3.13 or later. Its 3.12 wheel runs on later versions, because DGL falls
back to ctypes when its one interpreter-specific file, a Cython module, is absent.
"""

import subprocess
import sys
import sysconfig
import warnings
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from zipfile import ZipFile

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import platform_tags


class PinnedWheel(NamedTuple):
    platform_tag: str
    version: str
    sha256: str


# The latest release for each platform.
WHEELS = (
    PinnedWheel(
        "manylinux1_x86_64",
        "2.1.0",
        "af9b5974d667d11b9b2dc153981241c248a314c1a54880d4a2af12a00470b78d",
    ),
    PinnedWheel(
        "manylinux2014_aarch64",
        "2.1.0",
        "0f8605418e71191f7a4b43a5a6597e655512c7a48171ac042993d77c676f3092",
    ),
    PinnedWheel(
        "macosx_11_0_x86_64",
        "2.2.0",
        "4d1c68f412d2b9ad075eb4876b5b76b5660569dd5f457b6da46ed8a21676cd65",
    ),
    PinnedWheel(
        "macosx_12_0_arm64",
        "2.2.0",
        "b05d98c1dc8c8cd30de5aaffbca4905dd6426ba3bb17c967cc99317d0c2d5685",
    ),
    PinnedWheel(
        "win_amd64",
        "2.2.1",
        "2d3d0a6143688a4e89a9eff348411e778d880feec23d6bd6ac727bc257f95435",
    ),
)
# walklore uses none of these, and `import dgl` succeeds without them.
EXCLUDED_DIRECTORIES = tuple(
    f"dgl/{name}/"
    for name in (
        *("_ffi/_cy2", "_ffi/_cy3", "_ffi/_cython", "backend/mxnet", "backend/tensorflow"),
        *("dgl_sparse", "distgnn", "graphbolt", "sparse", "tensoradapter"),
    )
)


class BundleDglHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        wheel = select_wheel(platform_tags())
        self._temporary_directory = TemporaryDirectory()
        directory = Path(self._temporary_directory.name)
        extract_package(download_wheel(wheel, directory), directory)
        (directory / "dgl_version").write_text(wheel.version)
        for key in ("force_include", "force_include_editable"):
            build_data[key][str(directory / "dgl")] = "dgl"
        build_data["extra_metadata"][str(directory / "dgl_version")] = "dgl_version"
        build_data.update(pure_python=False, tag=f"py3-none-{wheel.platform_tag}")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._temporary_directory.cleanup()


def select_wheel(supported_tags: Iterable[str]) -> PinnedWheel:
    """Return the pinned wheel whose platform tag is among `supported_tags`."""
    supported_tags = set(supported_tags)
    for wheel in WHEELS:
        if wheel.platform_tag in supported_tags:
            return wheel
    raise SystemExit(
        f"walklore cannot be built on {sysconfig.get_platform()}: DGL has wheels only for "
        f"{', '.join(wheel.platform_tag for wheel in WHEELS)}."
    )


def download_wheel(wheel: PinnedWheel, output_directory: Path) -> Path:
    """Download `wheel` from pip's configured index. pip verifies its SHA-256."""
    requirements = output_directory / "requirements.txt"
    requirements.write_text(f"dgl=={wheel.version} --hash=sha256:{wheel.sha256}")
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check"]
    command += ["--no-deps", "--only-binary=:all:", "--python-version=3.12"]
    command += [f"--platform={wheel.platform_tag}", f"--dest={output_directory}"]
    if subprocess.run([*command, "--require-hashes", "-r", requirements]).returncode:
        raise SystemExit(
            f"pip could not download dgl {wheel.version} for {wheel.platform_tag} with SHA-256 "
            f"{wheel.sha256}: see its error above, and check the network and PIP_INDEX_URL."
        )
    return next(output_directory.glob("*.whl"))


def extract_package(wheel_path: Path, output_directory: Path) -> None:
    """Write the `dgl` package, without EXCLUDED_DIRECTORIES, under `output_directory`."""
    with ZipFile(wheel_path) as archive:
        names = [name for name in archive.namelist() if name.startswith("dgl/")]
        archive.extractall(
            output_directory, [name for name in names if not name.startswith(EXCLUDED_DIRECTORIES)]
        )
    for path in (output_directory / "dgl").rglob("*.py"):
        fix_invalid_escapes(path)


def fix_invalid_escapes(path: Path) -> None:
    """Make raw each docstring whose LaTeX causes a SyntaxWarning, and mark the file as modified."""
    lines = path.read_text().splitlines(keepends=True)
    with warnings.catch_warnings(record=True, action="always", category=SyntaxWarning) as caught:
        compile("".join(lines), path, "exec")
    for warning in caught:
        index = max(index for index in range(warning.lineno) if '"""' in lines[index])
        lines[index] = lines[index].replace('"""', 'r"""', 1)
    if caught:
        notice = "# Modified by walklore: docstrings with invalid escapes are raw strings.\n"
        path.write_text("".join([notice, *lines]))
