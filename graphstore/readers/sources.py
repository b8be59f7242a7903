"""Find the files that a path refers to: itself, or some in a directory or a zip archive."""

import zipfile
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

from graphstore import StoreError

File = Path | zipfile.Path
PART_PATTERN = "part[_-]*"
"""The parts of one export. No other files are loaded together."""


def find_files(path: Path, patterns: tuple[str, ...]) -> list[File]:
    """Several matches are refused, because two data sets may use one id for different nodes."""
    location: File = path
    for archive in (path, *path.parents):
        if archive.suffix.lower() == ".zip" and archive.is_file():
            location = zipfile.Path(archive).joinpath(*path.relative_to(archive).parts)
    if not location.is_dir():
        return [location]
    files = sorted(_iterate_files(location), key=str)
    for pattern in (*patterns, PART_PATTERN):
        matches = [file for file in files if fnmatch(file.name.lower(), pattern)]
        if len(matches) == 1 or (matches and pattern == PART_PATTERN):
            return matches
        if matches:
            files = matches
            break
    if len(files) == 1:
        return files
    example = f", such as {files[0]}" if files else ""
    raise StoreError(f"{path} holds {len(files)} files that could be meant: name one{example}.")


def _iterate_files(directory: File) -> Iterator[File]:
    for entry in directory.iterdir():
        if not entry.name.startswith((".", "__MACOSX")):
            yield from _iterate_files(entry) if entry.is_dir() else [entry]
