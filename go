#!/bin/sh
# Install walklore into .venv, then run its demo or its tests: ./go demo | test | install
set -eu
cd "$(dirname "$0")"

case "${1:-}" in
  demo | test | install) task=$1; shift ;;
  *) echo "Usage: ./go demo | test [pytest options] | install" >&2; exit 2 ;;
esac

# uv installs quickly, and downloads the Python in .python-version if the machine lacks it.
uv=$(command -v uv || echo .uv/bin/uv)
if [ ! -x "$uv" ]; then
  python3 -m venv .uv || { echo "Install uv, or Python 3 with its venv module." >&2; exit 1; }
  .uv/bin/pip install --quiet uv
fi
python_version=$(cat .python-version)
case $(.venv/bin/python --version 2>/dev/null) in
  "Python $python_version".*) ;;
  *) "$uv" venv --quiet --clear --python "$python_version" .venv ;;
esac
checksum=$(cat pyproject.toml scripts/bundle_dgl.py | cksum)
if [ "$checksum" != "$(cat .venv/installed.cksum 2>/dev/null)" ]; then
  "$uv" pip install --python .venv/bin/python --compile-bytecode \
    --reinstall-package walklore --editable '.[dev]'
  echo "$checksum" >.venv/installed.cksum
fi

# By default the files with the fewest tests run last. Those are the slowest, so one core would idle.
case $task in
  demo) exec .venv/bin/walklore demo ;;
  test) exec .venv/bin/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder "$@" ;;
esac
