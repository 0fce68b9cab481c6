"""Rows whose amount can be read, but may not be what it seems."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import accumulate, compress

from jaxss._cli.reading.column import Column
from jaxss._cli.reading.layout import Layout
from jaxss._cli.reading.notation import is_amount
from jaxss._cli.reading.table import SAMPLE
from jaxss._cli.text import line_list, quoted
from jaxss._integers import Integers

_STEMS = ("total", "sum", "balance", "saldo", "solde", "gesamt", "totaal", "forward")
_TOTAL = (
    r"(?:sub|sous|grand)?[- ]?total[es]?|totaal|sum|(?:zwischen|gesamt|end)?summe|suma|summa"
    r"|gesamt(?:betrag)?|balance|(?:anfangs|end)?saldo|solde|(?:brought|carried) forward"
)
_FILLER = (
    r"amount|due|net|gross|opening|closing|ending|beginning|starting|previous|new|final|overall|all"
    r"|outstanding|open|paid|payable|owed|invoices?|items?|rows?|general|général|ttc|ht|eur|usd|gbp"
)
_ONLY_A_TOTAL = re.compile(
    rf"[\W\d]*(?:(?:{_FILLER})\W+)*(?:{_TOTAL})(?:[\W\d]+(?:{_FILLER}|{_TOTAL}))*"
    r"(?:[\W\d]*|\W+(?:for|of|as|at)\b.*)"
)
_NAMES_A_TOTAL = re.compile(rf"\b(?:{_TOTAL})\b")
_TAIL = re.compile(r"[0-9]{2,3}(?![-/:0-9])")
_FLOAT_NOISE = re.compile(r"[.,][0-9]*(?:0{8}[0-9]{0,5}[1-9]|9{8})")


def check_widths(layout: Layout) -> None:
    """An unquoted delimiter inside a cell moves the amount to the right, or cuts it in two."""
    body, column = layout.body, layout.column
    widths = Counter(map(len, body.rows))
    usual = max(widths, key=lambda width: (widths[width], -width), default=0)
    width = len(layout.names) or usual
    if max(widths, default=0) <= width:
        return
    pairs = (row[column : column + 2] for row in body.rows)
    all_cut = body.delimiter == "," and all(is_amount(",".join(pair)) for pair in pairs)
    for line, row in zip(body.lines, body.rows, strict=True):
        if len(row) > width and (
            "".join(row[width:]).strip()
            or ((len(row) > usual or all_cut) and any(map(is_amount, row[column + 1 : column + 2])))
        ):
            raise ValueError(
                f"line {line}: the row has {len(row)} cells, but the table has {width}. Put"
                f" quotation marks around a cell that holds {body.delimiter!r}, name the"
                f" --delimiter, or pass --skip {line} to leave the row out"
            )


def check_cut(layout: Layout) -> None:
    """Where rows may end early, an amount that a comma has cut in two leaves no row too long."""
    body, column = layout.body, layout.column
    if body.delimiter != ",":
        return
    after, top = body.column(column + 1), body[:SAMPLE].column(column + 1)
    if 2 * sum(map(is_amount, top)) > len(top):
        return
    for at in compress(range(len(after)), map(_TAIL.match, after)):
        whole = ",".join(body.rows[at][column : column + 2])
        if "." not in body.rows[at][column] and is_amount(whole):
            raise ValueError(
                f"line {body.lines[at]}: {quoted(whole)} could be one amount. Put quotation marks"
                " around it, or pass --delimiter comma if these are two cells"
            )


def check_totals(layout: Layout, units: Integers, is_kept: Callable[[int], bool]) -> None:
    """A total among the items would match in place of the rows that it adds up."""
    body = layout.body
    totals = {at: why for at, why in _totals(layout, units) if not is_kept(body.lines[at])}
    if totals:
        first, lines = min(totals), line_list(body.lines[at] for at in sorted(totals))
        raise ValueError(
            f"line {body.lines[first]}: the row looks like a total, as {totals[first]}."
            f" Pass --skip {lines} to leave it out, or --keep {lines} if it is an item"
        )


def _totals(layout: Layout, units: Integers) -> Iterator[tuple[int, str]]:
    rows, lines = layout.body.rows, layout.body.lines
    if len(rows) > 2 and units[-1] and units[-1] == units[:-1].sum():
        last, before = (sum(bool(cell.strip()) for cell in row) for row in (rows[-1], rows[-2]))
        if last < before or (lines[-1] - lines[-2] > 1 and lines[-2] - lines[-3] == 1):
            yield len(rows) - 1, "it stands apart and is the sum of the rows above"
    everything = "".join(map("".join, rows)).lower()
    if not (stems := [stem for stem in _STEMS if stem in everything]):
        return
    mentions = re.compile("|".join(stems))
    sums = [0, *accumulate(units.tolist())]
    first_at = {total: at for at, total in reversed(list(enumerate(sums)))}
    for at, row in enumerate(rows):
        if not mentions.search("".join(row).lower()):
            continue
        # "Total Fitness Ltd" is a customer, unless its amount is one that a total would have.
        amount = sums[at + 1] - sums[at]
        adds_up = at > 1 and first_at.get(sums[at] - amount, at) < at - 1
        if at in (0, len(rows) - 1) and len(rows) > 2:
            adds_up |= 2 * amount >= sums[-1] > 0
        for cell in row:
            label = cell.strip().lower()[:200]
            if _ONLY_A_TOTAL.fullmatch(label) or re.search(r"\btotal:?$", label):
                yield at, f"it is labelled {quoted(cell)}"
            elif adds_up and _NAMES_A_TOTAL.search(label):
                yield at, f"it is labelled {quoted(cell)} and can be the sum of other rows"


def check_float_noise(column: Column) -> None:
    """Read digit for digit, 0.30000000000000004 would match nothing."""
    for at in column.positions(lambda written: written and max(written.places.values()) > 9):
        cell = column.cells[at]
        if len(cell.lstrip("-0.,")) > 14 and _FLOAT_NOISE.search(cell):
            raise ValueError(
                f"{column.describe(at)} seems to carry a float's rounding error. Pass --decimals"
                " with the number of places that are real, or a --tolerance"
            )


def check_spaced(layout: Layout, column: Column) -> None:
    """Spaces group thousands, but they also separate the numbers of a list."""
    cells = column.cells
    is_bare = not layout.names and len(layout.body.rows[0]) == 1
    if is_bare and all(re.fullmatch(r"-?[0-9]+( [0-9]+)+", cell) for cell in cells):
        raise ValueError(
            f"{column.describe(0)} could be several numbers. Put one amount on each line, or pass"
            " --delimiter none if each line is one amount"
        )
