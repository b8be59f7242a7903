"""Read each file format as numbered rows of raw cells, under their headings."""

import ast
import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count, groupby, islice
from typing import IO, Any

from xopen import xopen
lazy import pandas as pd
lazy from pyarrow import parquet

from graphstore.readers.layout import Layout
from graphstore.readers.public_datasets import AMINER_TAGS, HEADERLESS_FORMATS, HeaderlessFormat
from graphstore.readers.sources import File

MAX_LINE_LENGTH = 2**22
"""Characters in a line, in a quoted field, and in one object of a JSON array."""
HEADER_SEARCH_LINES = 30
"""Lines in which a header is looked for, below any title."""

# An array of objects, bare or as the results of a page of OpenAlex's API.
_ARRAY = re.compile(r'\s*(\{\s*"meta"\s*:.*?"results"\s*:\s*)?\[(?=\s*[{\]])', re.DOTALL)
# MongoDB's wrapper, which AMiner's v13 has. No JSON string can end a line like this.
_WRAPPED_NUMBER = re.compile(r"NumberInt\((-?\d+)\)(?=,?\r?\n)")
_SPACE = re.compile(r"\s*")


class RowError(Exception):
    """Raised if the rest of the file cannot be parsed. Otherwise it is yielded as the headings."""

    def __init__(self, number: int, cause: str) -> None:
        self.number = number
        self.cause = cause


Rows = Iterator[tuple[int, tuple[Any, ...] | RowError, Sequence[Any]]]


@dataclass
class DetectedFormat:
    """How a source is written, and whether its positions are rows or lines."""

    format: str = "DataFrame"
    encoding: str | None = None
    unit: str = "row"


def read_file_rows(
    file: File, layout: Layout, encoding: str | None, detected: DetectedFormat
) -> Rows:
    if file.name.lower().endswith(".parquet"):
        detected.format = "Parquet"
        with file.open("rb") as raw:
            yield from _read_parquet(raw)
        return
    with file.open("rb") as raw, xopen(raw, "rb", threads=0) as decompressed:
        first = decompressed.readline(10_000)
    dataset = next(
        (dataset for dataset in HEADERLESS_FORMATS if dataset.matches_file(file.name, first)), None
    )
    detected.encoding = encoding or (dataset.encoding if dataset else "utf-8")
    detected.unit = "line"
    with (
        file.open("rb") as raw,
        xopen(raw, "rt", encoding=detected.encoding, newline="", threads=0) as text,
    ):
        start = text.read(2**16).removeprefix("\ufeff")
        if array := _ARRAY.match(start):
            detected.format = "JSON array"
            yield from _read_json_array(start, array, text)
            return
        lines = chain.from_iterable(_iterate_line_blocks(start, text))
        start = start.lstrip()
        if dataset:
            detected.format = dataset.name
            yield from _read_headerless(lines, dataset)
        elif re.match(r"(\d+\s+)?#(\*|index)", start):
            detected.format = "tagged text"
            yield from _read_tagged_text(lines)
        elif start.startswith("{") or re.search(r"\.(nd)?jsonl?\b", file.name):
            detected.format = "JSON Lines"
            yield from _read_json_lines(lines, is_python=start.startswith("{'"))
        elif start:
            yield from _read_delimited(lines, layout, detected)


def read_frame_rows(frame: pd.DataFrame) -> Rows:
    headings = tuple(frame.columns)
    for start in range(0, len(frame), 10_000):
        part = frame.iloc[start : start + 10_000]
        cells = part.astype(object).where(part.notna(), None).itertuples(index=False, name=None)
        yield from ((number, headings, row) for number, row in enumerate(cells, start))


def _read_parquet(raw: IO[bytes]) -> Rows:
    with parquet.ParquetFile(raw) as file:
        headings = tuple(file.schema_arrow.names)
        batches = ([c.to_pylist() for c in b.columns] for b in file.iter_batches(2000))
        for number, row in enumerate(row for b in batches for row in zip(*b, strict=True)):
            yield number, headings, row


def _iterate_line_blocks(block: str, file: IO[str]) -> Iterator[list[str]]:
    """Yield blocks of lines. Concatenated files can have a byte order mark on any line."""
    count = 0
    while block:
        block = (block + file.readline(MAX_LINE_LENGTH + 1)).replace("\n\ufeff", "\n")
        lines = io.StringIO(block, newline="").readlines()
        if len(lines[-1]) > MAX_LINE_LENGTH:
            raise RowError(count + len(lines), f"it is longer than {MAX_LINE_LENGTH:,} characters")
        yield lines
        block, count = file.read(2**16).removeprefix("\ufeff"), count + len(lines)


def _convert_record(
    number: int, record: Any
) -> tuple[int, tuple[Any, ...] | RowError, Sequence[Any]]:
    if not isinstance(record, dict):
        return number, RowError(number, "it is not one JSON object"), [record]
    return number, tuple(record), list(record.values())


def _read_json_lines(lines: Iterable[str], is_python: bool) -> Rows:
    """Amazon's metadata of 2014 is in Python literals, which are parsed as data and never run."""
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                yield _convert_record(
                    number, ast.literal_eval(line) if is_python else json.loads(line)
                )
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError) as error:
            yield number, RowError(number, _describe_json_error(error)), [line.rstrip("\r\n")]


def _read_json_array(buffer: str, opening: re.Match[str], file: IO[str]) -> Rows:
    """Decode one object at a time, from a buffer that holds at least MAX_LINE_LENGTH more."""
    decoder = json.JSONDecoder()
    position = opening.end()
    line = opening[0].count("\n") + 1
    has_more = True

    def advance_position(end: int) -> None:
        nonlocal position, line
        end = _SPACE.match(buffer, end).end()  # type: ignore[union-attr]
        position, line = end, line + buffer.count("\n", position, end)

    for number in count():
        if has_more and len(buffer) - position <= MAX_LINE_LENGTH:
            has_more = bool(added := file.read(2 * MAX_LINE_LENGTH))
            buffer, position = _WRAPPED_NUMBER.sub(r"\1", buffer[position:] + added), 0
        advance_position(position)
        if buffer.startswith("]", position):
            break
        if number and not buffer.startswith(",", position):
            raise RowError(line, "the JSON array is cut short or lacks a comma here")
        advance_position(position + bool(number))
        try:
            record, end = decoder.raw_decode(buffer, position)
        except (ValueError, RecursionError) as error:
            cause = (
                f"{_describe_json_error(error, position)}, "
                f"or is longer than {MAX_LINE_LENGTH:,} characters"
            )
            raise RowError(line, cause) from None
        yield _convert_record(line, record)
        advance_position(end)
    if not opening[1] and (buffer[position + 1 :] + file.read(MAX_LINE_LENGTH)).strip():
        raise RowError(line, "more follows the end of the JSON array")


def _describe_json_error(error: Exception, start: int = 0) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return "it is not one whole JSON object"
    cause = f"{error.msg.removesuffix(' at').lower()} at character {error.pos - start + 1}"
    return f"it is not one whole JSON object ({cause})"


def _read_tagged_text(lines: Iterable[str]) -> Rows:
    """Read AMiner's text: a tagged line for each field, and an empty line between papers."""
    for is_paper, block in groupby(enumerate(lines, 1), lambda entry: bool(entry[1].strip())):
        if not is_paper:
            continue
        fields: dict[str, list[str]] = {name: [] for name in AMINER_TAGS.values()}
        first, name = 0, None
        for number, line in block:
            first, tag = first or number, next(filter(line.startswith, AMINER_TAGS), "")
            name = AMINER_TAGS.get(tag) if line.startswith("#") else name
            if name:
                fields[name].append(line.removeprefix(tag).strip())
            if len(fields["id"]) > 1:
                raise RowError(number, "a second paper begins without an empty line before it")
        record = {name: " ".join(parts) for name, parts in fields.items()}
        yield _convert_record(first, record | {"references": fields["references"]})


def _read_delimited(lines: Iterator[str], layout: Layout, detected: DetectedFormat) -> Rows:
    csv.field_size_limit(MAX_LINE_LENGTH)
    head = list(islice(lines, HEADER_SEARCH_LINES))
    start, delimiter, names = _find_header(head, layout)
    detected.format = f"text separated by {delimiter!r}"
    headings = tuple(names)
    width = max((position for position, name in enumerate(names, 1) if name.strip()), default=0)
    reader = csv.reader(
        chain(head[start:], lines), delimiter=delimiter, strict=True, skipinitialspace=True
    )
    end = start
    try:
        for row in reader:
            number, end = end + 1, start + reader.line_num
            if row == names or not ((row and row[0].strip()) or "".join(row).strip()):
                continue
            if len(row) == len(names):
                yield number, headings, row
            elif len(row) < width or "".join(row[len(names) :]).strip():
                cause = f"it has {len(row)} cells where the header has {width}"
                yield number, RowError(number, cause), row
            else:
                yield number, headings, (row + [""] * len(names))[: len(names)]
    except csv.Error as error:
        raise RowError(end + 1, f"its quotes do not pair up ({error})") from None


def _read_headerless(lines: Iterable[str], dataset: HeaderlessFormat) -> Rows:
    headings = tuple(dataset.headings.split())
    for number, line in enumerate(lines, 1):
        row = line.rstrip("\r\n").split(dataset.delimiter)
        if len(row) == len(headings):
            yield number, headings, row
        elif line.strip():
            cause = f"it has {len(row)} cells where the first has {len(headings)}"
            yield number, RowError(number, cause), row


def _find_header(head: list[str], layout: Layout) -> tuple[int, str, list[str]]:
    """Return the first line's index, delimiter and cells that match the most layout columns."""
    options = [
        (number, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
        for number, line in enumerate(head)
        if line.strip()
        for delimiter in ",;\t|"
    ]

    def score_header(option: tuple[int, str, list[str]]) -> tuple[int, int, int]:
        columns = {
            name for heading in option[2][:1000] for name in layout.match_headings([heading])
        }
        return len(columns), -option[0], len(option[2])

    return max(options, key=score_header, default=(0, ",", []))
