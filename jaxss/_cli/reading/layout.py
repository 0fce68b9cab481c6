"""Which row is the header, and which column holds the amounts."""

import re
import unicodedata
from dataclasses import dataclass
from statistics import multimode

from jaxss._cli.reading.notation import is_amount, is_empty, is_meant_as_amount
from jaxss._cli.reading.table import SAMPLE, Table, filled
from jaxss._cli.text import quoted

_AMOUNT_NAME = re.compile(r"\b(amount|amt|betrag|bedrag|montant|importe|importo|total|value)\b")
_IDENTIFIER_NAME = re.compile(
    r"#|(\b|_)(id|no|nr|num|number|ref|reference|date|year|code)\b|nummer|datum"
    r"|^(invoice|order|account|customer|check|cheque|row|line|index|rechnung|facture|)$"
)
_LABEL_NAME = re.compile(r"name|item|label|description|customer|client|vendor|payee|invoice|date")


@dataclass(frozen=True)
class Layout:
    title: Table
    names: list[str]
    """The header's cells, or nothing."""
    body: Table
    column: int

    @property
    def column_name(self) -> str:
        return _column_name(self.names, self.column)


def find_layout(table: Table, column: str | None, header_line: int | None) -> Layout:
    """`column` is a name or a number from 1. A `header_line` of 0 says that there is no header."""
    top = table[:SAMPLE]
    position = _position(top, column)
    name = None if column is None or position is not None else _key(column)
    if header_line is not None:
        if header_line and header_line not in table.lines:
            raise ValueError(f"--header {header_line}: no row begins on that line")
        start = table.lines.index(header_line) + 1 if header_line else 0
        names = table.rows[start - 1] if start else []
    elif name is not None and (start := _after_name(top, name)):
        names = table.rows[start - 1]
    else:
        start, names = _guess_header(top)
    body = table[start:]
    if not body.rows:
        raise ValueError(
            "the file has no row with an amount. Put one amount on each line, or name the"
            " --delimiter between the columns"
        )
    if name is not None:
        position = _named_column(names, name)
    elif position is None:
        position = _only_amounts(names, body[:SAMPLE])
    layout = Layout(table[: start - bool(names)], names, body, position)
    if header_line is None and name is None:
        _check_guess(layout, table[:start])
    return layout


def _key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("\ufeff", "").split())


def _column_name(names: list[str], index: int) -> str:
    return quoted(names[index]) if "".join(names[index : index + 1]).strip() else str(index + 1)


def _position(top: Table, column: str | None) -> int | None:
    """A number beyond the last column, such as 2024, is a name."""
    if column is None or not re.fullmatch(r"[1-9][0-9]{0,3}", column.strip()):
        return None
    return int(column) - 1 if int(column) <= max(map(len, top.rows), default=0) else None


def _after_name(top: Table, name: str) -> int:
    """A summary above the table may hold the name too, so the row with the most words wins."""
    found = [at for at, row in enumerate(top.rows) if name in map(_key, row)]
    words = {at: filled(top.rows[at]) - sum(map(is_amount, top.rows[at])) for at in found}
    return max(words, key=words.__getitem__, default=-1) + 1


def _guess_header(top: Table) -> tuple[int, list[str]]:
    """The first row of data, and the header. Short rows above a header are part of the title."""
    start, header, widest_data = 0, 0, 0
    for at, row in enumerate(top.rows):
        if any(map(is_amount, row)):
            widest_data = max(widest_data, filled(row))
        elif filled(row) > widest_data and not _is_like_next(top, at):
            start = at + 1
            header = at if filled(row) >= filled(top.rows[header]) or widest_data else header
        else:
            widest_data = max(widest_data, filled(row))
    if not start:
        return 0, []
    names = top.rows[header]
    width = min(multimode(map(len, top.rows[start:])), default=0)
    is_title = filled(names) == 1 and (width > len(names) or (width > 1 and names[0].strip()))
    return (start, []) if is_title else (header + 1, names)


def _is_like_next(top: Table, at: int) -> bool:
    """INV-1 above INV-2 is data, even if its amount is missing."""
    return any(
        re.search("[0-9]", cell) and re.sub("[0-9]+", "0", cell) == re.sub("[0-9]+", "0", below)
        for row in top.rows[at + 1 : at + 2]
        for cell, below in zip(top.rows[at], row, strict=False)
    )


def _named_column(names: list[str], name: str) -> int:
    found = [index for index, cell in enumerate(names) if _key(cell) == name]
    if len(found) > 1:
        choices = " or ".join(f"--column {index + 1}" for index in found)
        raise ValueError(f"{len(found)} columns are named {quoted(name)}. Pass {choices}")
    if not found:
        known = f"The header has {', '.join(map(quoted, names[:30]))}"
        unknown = "The file has no header, so give the column's number, from 1"
        raise ValueError(f"--column: none is named {quoted(name)}. {known if names else unknown}")
    return found[0]


def _only_amounts(names: list[str], top: Table) -> int:
    """The one column that can hold the amounts. Beside "Amount", an "Invoice no" cannot."""
    width = len(names) or min(multimode(map(len, top.rows)))
    if width == 1:
        return 0
    numeric, identifiers, named = [], [], []
    for index in range(width):
        cells = [cell for cell in top.column(index) if not is_empty(cell)]
        name = _key(names[index]) if index < len(names) else None
        if name and _AMOUNT_NAME.search(name) and re.search("[0-9]", "".join(cells)):
            named.append(index)
        elif not cells or 2 * sum(map(_is_number, cells)) < len(cells):
            continue
        elif name is not None and _IDENTIFIER_NAME.search(name) and not _has_cents(cells):
            identifiers.append(index)
        else:
            numeric.append(index)
    if len(named + numeric) == 1 and (named or not identifiers):
        return (named + numeric)[0]
    if not (found := sorted(named + numeric + identifiers)):
        raise ValueError(
            f"line {top.lines[0]}: no column holds amounts. Name the --column, or the --delimiter"
        )
    listed = ", ".join(_column_name(names, index) for index in found[:30])
    cause = f"columns {listed} all hold numbers" if found[1:] else f"only {listed} holds numbers"
    other = "" if top.rows[1:] or names else ", or put one amount on each line"
    if top.delimiter == "," and is_amount(",".join(top.rows[0])):
        other = ", or pass --delimiter none if each line is one amount"
    raise ValueError(f"line {top.lines[0]}: {cause}. Name the amounts' --column{other}")


def _has_cents(cells: list[str]) -> bool:
    return any(_is_number(cell) and not re.fullmatch(r"\d+(\.0)?", cell) for cell in cells)


def _is_number(cell: str) -> bool:
    return is_amount(cell) or (bool(re.search(r"\d[.,]\d", cell)) and is_meant_as_amount(cell))


def _check_guess(layout: Layout, above: Table) -> None:
    """No amount may pass for a header or a title, and no header for an amount."""
    for line, cell in zip(above.lines, above.column(layout.column), strict=True):
        if is_meant_as_amount(cell):
            cause = "above the header" if is_amount(cell) else "not an amount"
            header = f", or --header {above.lines[-1]} if that line is the header"
            raise ValueError(
                f"line {line}: {quoted(cell)} is {cause}."
                f" Pass --skip {line} to leave the row out{header}"
            )
    first, rest = layout.body.rows[0], layout.body[1:SAMPLE]
    cell = "".join(first[layout.column : layout.column + 1]).strip()
    if layout.names or not rest.rows or not cell.isdigit():
        return
    is_year = re.fullmatch(r"(199|20[0-9])[0-9]", cell) and len(rest.rows) > 1
    if (is_year and not any(map(str.isdigit, rest.column(layout.column)))) or any(
        _LABEL_NAME.fullmatch(_key(label))
        or (is_year and label.isalpha() and not any(map(str.isalpha, rest.column(index))))
        for index, label in enumerate(first)
    ):
        line = layout.body.lines[0]
        raise ValueError(
            f"line {line}: {quoted(cell)} could be an amount or the name of its column."
            f" Pass --header {line} if this row is the header, or --header none"
        )
