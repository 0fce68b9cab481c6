"""A file as rows of cells."""

import csv
import io
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress, islice
from pathlib import Path
from typing import Any

import charset_normalizer

from jaxss._cli.reading.notation import is_amount

MAX_BYTES = 64 * 2**20
MAX_LINES = 2_000_000
SAMPLE = 500
"""So many rows decide the delimiter, the header and the column. All rows are then held to them."""

NO_DELIMITER = "\0"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_INSIDE_AMOUNT = re.compile(r"(?<![^\s$£€(])-?\d[\d.,']*\d(?=\)?-?(?: \D*)?$)")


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
    if declared := re.match(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', text, re.IGNORECASE):
        text, delimiter = text[declared.end() :], delimiter or declared[1]
    lines = io.StringIO(text, newline="").readlines()
    delimiter = delimiter or _delimiter(list(islice(filter(str.strip, lines), SAMPLE)))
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


def _reader(lines: Sequence[str], delimiter: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _split(lines: list[str], delimiter: str) -> Table:
    with suppress(csv.Error):
        if len(rows := list(_reader(lines, delimiter))) == len(lines):
            return Table(rows, list(range(1, len(rows) + 1)), delimiter)
    reader = _reader(lines, delimiter)
    rows, starts, end = [], [], 0
    try:
        for row in reader:
            if reader.line_num > end + 1:
                # A stray quotation mark would swallow the rows below it.
                list(_reader(lines[end : reader.line_num], delimiter, strict=True))
            rows.append(row)
            starts.append(end + 1)
            end = reader.line_num
    except csv.Error as error:
        raise ValueError(
            f"line {end + 1}: a quotation mark is not closed, or a cell is too long ({error})"
        ) from None
    return Table(rows, starts, delimiter)


def _delimiter(lines: list[str]) -> str:
    """The comma comes last, as it is also found inside amounts and names."""
    lines = [line[:10_000] for line in lines]
    by_comma = [row for row in _reader(lines, ",") if len(row) > 1]
    for delimiter in "\t;|":
        rows = list(_reader(lines, delimiter))
        split = [row for row in rows if len(row) > 1 and not row[0].endswith(",")]
        with_amounts = sum(any(map(is_amount, row)) for row in split)
        with_digits = sum(bool(re.search("[0-9]", "".join(row))) for row in rows)
        if split and (2 * with_amounts > with_digits or len(split) >= max(len(by_comma), 2)):
            return delimiter
    return "," if by_comma and _commas_divide([line.strip() for line in lines]) else NO_DELIMITER


def _commas_divide(lines: list[str]) -> bool:
    """Whether the commas stand between cells, and not inside amounts such as 12,50."""
    numbered = [line for line in lines if re.search("[0-9]", line)]
    inside = [line for line in numbered if is_amount(line) or not _has_free_comma(line)]
    if not inside:
        return True
    at = lines.index(inside[0])
    if at and re.search(r",(?! )", lines[at - 1]) and _has_free_comma(lines[at - 1]):
        return True
    if at and "," not in lines[at - 1] and 2 * len(inside) > len(numbered):
        return False
    # Row numbers before the comma make 1,50 2,75 3,20 a table.
    heads = [int(head[1]) for line in inside if (head := re.match(r"([0-9]{1,9}),", line))]
    if (
        not at
        and len(heads) == len(lines) > 2
        and heads == [*range(heads[0], heads[0] + len(heads))]
    ):
        raise ValueError(
            f"line 1: '{lines[0]}' could be one amount, or a row number and an amount."
            " Pass --delimiter none or --delimiter comma"
        )
    # Below the first amount, a title can no longer explain a comma.
    return any(_has_free_comma(line) and not is_amount(line) for line in lines[at:]) or (
        2 * len(inside) <= len(numbered) and any(map(is_amount, lines[at - 1].split(",")))
    )


def _has_free_comma(line: str) -> bool:
    last = _INSIDE_AMOUNT.search(line)
    return "," in (
        line[: last.start()] + line[last.end() :] if last and is_amount(last[0]) else line
    )
