"""The wheel, and the build hook that bundles DGL into it."""

import os
import subprocess
import sys
import tarfile
import warnings
from pathlib import Path
from zipfile import ZipFile

import bundle_dgl
import pytest
from packaging import tags

ROOT = Path(__file__).parents[1]
PACKAGES = ("cypher", "graphstore", "learners", "walklore")


def build_artifact(target, source_directory, output_directory):
    command = [sys.executable, "-m", "hatchling", "build", "-t", target, "-d", output_directory]
    subprocess.run(command, cwd=source_directory, check=True)
    (artifact,) = output_directory.iterdir()
    return artifact


@pytest.fixture(scope="module", name="installation")
def build_and_unpack_wheel(tmp_path_factory):
    """Return the unpacked wheel, built from the source distribution."""
    directory = tmp_path_factory.mktemp("build")
    with tarfile.open(build_artifact("sdist", ROOT, directory / "sdist")) as sdist:
        sdist.extractall(directory / "source")
    (source_directory,) = (directory / "source").iterdir()
    with ZipFile(build_artifact("wheel", source_directory, directory / "wheel")) as wheel:
        wheel.extractall(directory / "installation")
    return directory / "installation"


def list_package_files(root):
    paths = (path for package in PACKAGES for path in (root / package).rglob("*.*"))
    return {path.relative_to(root) for path in paths if "__pycache__" not in path.parts}


def test_wheel_contains_packages_dgl_and_licences(installation):
    (metadata,) = installation.glob("*.dist-info")
    assert {path.name for path in installation.iterdir()} == {*PACKAGES, "dgl", metadata.name}
    assert list_package_files(installation) == list_package_files(ROOT)
    assert "MIT" in (metadata / "licenses/LICENSE").read_text()
    assert "Apache License" in (metadata / "licenses/licenses/DGL.txt").read_text()
    platform_tag = bundle_dgl.select_wheel(tags.platform_tags()).platform_tag
    assert f"Tag: py3-none-{platform_tag}\n" in (metadata / "WHEEL").read_text()


def test_bundled_dgl_has_one_binary_and_no_syntax_warning(installation):
    paths = [path for path in (installation / "dgl").rglob("*.*") if path.suffix != ".pyc"]
    (binary,) = (path for path in paths if path.suffix != ".py")
    assert binary.name in ("libdgl.so", "libdgl.dylib", "dgl.dll")
    assert not (installation / "dgl/graphbolt").exists()
    with warnings.catch_warnings(action="error", category=SyntaxWarning):
        for path in set(paths) - {binary}:
            compile(path.read_text(), path, "exec")


def test_bundled_dgl_walks_a_graph(installation, tmp_path):
    program = (
        "from learners.graph import dgl; print(dgl.__file__); "
        "print(dgl.sampling.random_walk(dgl.graph(([0, 1], [1, 2])), [0], length=3)[0].tolist())"
    )
    environment = os.environ | {"PYTHONPATH": str(installation)}
    output = subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path, env=environment, text=True
    )
    assert output.splitlines() == [str(installation / "dgl/__init__.py"), "[[0, 1, 2, -1]]"]


@pytest.mark.parametrize(
    ("supported_tags", "expected"),
    [
        (["manylinux_2_28_aarch64", "manylinux2014_aarch64"], "manylinux2014_aarch64"),
        (list(tags.mac_platforms((15, 0), "arm64")), "macosx_12_0_arm64"),
        (list(tags.mac_platforms((15, 0), "x86_64")), "macosx_11_0_x86_64"),
        (["win_amd64"], "win_amd64"),
    ],
)
def test_select_wheel_matches_platform(supported_tags, expected):
    assert bundle_dgl.select_wheel(supported_tags).platform_tag == expected


def test_select_wheel_rejects_unsupported_platform():
    with pytest.raises(SystemExit, match="DGL has wheels only for manylinux1_x86_64, "):
        bundle_dgl.select_wheel(["musllinux_1_2_x86_64", "linux_x86_64"])


def test_download_wheel_rejects_wrong_checksum(tmp_path, capfd):
    wheel = bundle_dgl.select_wheel(tags.platform_tags())._replace(sha256="0" * 64)
    with pytest.raises(SystemExit, match="could not download dgl"):
        bundle_dgl.download_wheel(wheel, tmp_path)
    assert "hash" in capfd.readouterr().err.lower()
    assert not list(tmp_path.glob("*.whl"))
