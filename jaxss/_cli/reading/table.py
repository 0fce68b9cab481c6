"""A file as rows of cells."""

import csv
import io
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress, islice
from pathlib import Path

import charset_normalizer

from jaxss._cli.reading.delimiter import find_delimiter, reader

MAX_BYTES = 64 * 2**20
MAX_LINES = 2_000_000
SAMPLE = 500
"""So many rows decide the delimiter, the header and the column. All rows are then held to them."""

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


@dataclass(frozen=True)
class Table:
    """The rows that are not blank, and the line on which each begins."""

    rows: list[list[str]]
    lines: list[int]
    delimiter: str

    def __getitem__(self, part: slice) -> "Table":
        return Table(self.rows[part], self.lines[part], self.delimiter)

    def where(self, kept: Iterable[object]) -> "Table":
        if all(kept := list(kept)):
            return self
        rows, lines = list(compress(self.rows, kept)), list(compress(self.lines, kept))
        return Table(rows, lines, self.delimiter)

    def column(self, index: int) -> list[str]:
        return [row[index].strip() if index < len(row) else "" for row in self.rows]


def filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def read_table(path: str, delimiter: str | None) -> Table:
    text = _text(path)
    if max(text.count("\n"), text.count("\r")) > MAX_LINES:
        raise ValueError(f"the file has more than {MAX_LINES:,} lines, which is the limit")
    if declared := re.match(r'"?sep=([,;:|\t])"?[,;\t]*(?=[\r\n])', text, re.IGNORECASE):
        text, delimiter = text[declared.end() :], delimiter or declared[1]
    lines = io.StringIO(text, newline="").readlines()
    delimiter = delimiter or find_delimiter(list(islice(filter(str.strip, lines), SAMPLE)))
    table = _split(lines, delimiter)
    return table.where(map(str.strip, map("".join, table.rows)))


def _text(path: str) -> str:
    with sys.stdin.buffer if path == "-" else Path(path).expanduser().open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError(f"the file is larger than {MAX_BYTES >> 20} MiB, which is the limit")
    # Left to guess among all code pages, the library can turn a pound sign into a digit, and it
    # scores amounts in valid UTF-8 as noise. With one byte to score, the first that decodes wins.
    decoded = charset_normalizer.from_bytes(
        data,
        steps=1,
        chunk_size=1,
        threshold=10,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise ValueError(
            "the file is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8"
        )
    return text


def _split(lines: list[str], delimiter: str) -> Table:
    with suppress(csv.Error):
        if len(rows := list(reader(lines, delimiter))) == len(lines):
            return Table(rows, list(range(1, len(rows) + 1)), delimiter)
    # Some cell holds a line break, so each row's line has to be counted.
    records = reader(lines, delimiter)
    rows, starts, end = [], [], 0
    try:
        for row in records:
            if records.line_num > end + 1:
                # A stray quotation mark would swallow the rows below it.
                list(reader(lines[end : records.line_num], delimiter, strict=True))
            rows.append(row)
            starts.append(end + 1)
            end = records.line_num
    except csv.Error as error:
        raise ValueError(
            f"line {end + 1}: a quotation mark is not closed, or a cell is too long ({error})"
        ) from None
    return Table(rows, starts, delimiter)
