"""The amounts that a command works on, and where each came from."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal

import numpy as np

from jaxss._cli.reading import currencies, doubts, totals
from jaxss._cli.reading.column import Column, Convention, read_amount
from jaxss._cli.reading.layout import Layout, find_layout
from jaxss._cli.reading.notation import is_empty, notation
from jaxss._cli.reading.table import Table, read_table
from jaxss._cli.text import counted, line_list, quoted
from jaxss._problem.amounts import Amounts

_SIDES = {"CR": "CR", "C": "CR", "CREDIT": "CR", "DR": "DR", "D": "DR", "DEBIT": "DR"}


@dataclass(frozen=True)
class Ledger:
    amounts: Amounts
    convention: Convention
    currencies: set[str]
    layout: Layout | None = None
    """None for amounts that were given as arguments."""
    notes: list[str] = field(default_factory=list)
    """What was read, and each row that was not."""

    def read(self, text: str, flag: str) -> Decimal:
        """A target or a tolerance, which follows the conventions of the amounts."""
        own = getattr(notation(text), "currency", "")
        if own and self.currencies - {own}:
            raise ValueError(
                f"{flag}: {quoted(text)} is in {own}, but the amounts are in"
                f" {min(self.currencies - {own})}. Pass --currency any if that is as it should be"
            )
        return read_amount(text, flag, self.convention)


def from_arguments(options: Namespace) -> Ledger:
    """On a command line, 1.125 has three decimals unless there is a comma somewhere."""
    column = Column([value.strip() for value in options.values], lambda at: f"value {at + 1}")
    if options.currency != "ANY":
        currencies.check_one(column, currencies.of_amounts(column), can_filter=False)
    usual = None if "," in "".join([*options.values, options.target]) else "."
    return _ledger(column, options, usual)


def from_file(options: Namespace) -> Ledger:
    table = read_table(options.file, options.delimiter)
    left_out: dict[str, Sequence[int]] = {}
    if options.skip:
        skipped = [_among(line, options.skip) for line in table.lines]
        left_out["--skip"] = table.where(skipped).lines
        table = table.where(not skip for skip in skipped)
    layout = find_layout(table, options.column, options.header)
    left_out["the title"] = layout.title.lines
    doubts.check_widths(layout)
    column = _column(layout)
    if unreadable := column.positions(lambda written: not written):
        _check_empty(column, unreadable, layout.body, options.skip_empty)
        layout, left_out["--skip-empty"] = _without(layout, unreadable)
        column = _column(layout)
    if options.currency != "ANY":
        names = currencies.of_rows(layout, column)
        if options.currency:
            others = [at for at, name in enumerate(names) if name != options.currency]
            layout, left_out["--currency"] = _without(layout, others)
            column = _column(layout)
        else:
            currencies.check_one(column, names, can_filter=True)
    if not column.cells:
        raise ValueError("no row is left with an amount")
    if options.delimiter is None:
        doubts.check_cut(layout)
        doubts.check_spaced(layout, column)
    if options.decimals is None and options.tolerance is None:
        doubts.check_float_noise(column)
    ledger = _signed(_ledger(column, options), layout)
    totals.check_none(layout.body, ledger.amounts.units, lambda line: _among(line, options.keep))
    return replace(ledger, layout=layout, notes=list(_notes(layout, left_out)))


def _ledger(column: Column, options: Namespace, usual_mark: str | None = None) -> Ledger:
    convention = Convention(options.decimal_mark, options.negative, usual_mark)
    named = {written.currency for written in column.notations if written.currency}
    return Ledger(
        column.amounts(convention),
        replace(convention, mark=None, usual_mark=column.decimal_mark(convention)),
        set() if options.currency == "ANY" else named,
    )


def _among(line: int, spans: list[range]) -> bool:
    return any(line in span for span in spans)


def _column(layout: Layout) -> Column:
    return Column(layout.body.column(layout.column), lambda at: f"line {layout.body.lines[at]}")


def _without(layout: Layout, positions: list[int]) -> tuple[Layout, list[int]]:
    kept = np.ones(len(layout.body.rows), np.bool_)
    kept[positions] = False
    lines = [layout.body.lines[at] for at in positions]
    return replace(layout, body=layout.body.where(kept.tolist())), lines


def _check_empty(column: Column, unreadable: list[int], body: Table, allowed: bool) -> None:
    if wrong := [at for at in unreadable if not is_empty(column.cells[at])]:
        raise ValueError(
            f"{column.describe(wrong[0])} is not an amount. Correct it, name another --column or"
            f" --delimiter, or pass --skip {line_list(body.lines[at] for at in wrong)} to leave out"
            " what cannot be read"
        )
    if not allowed:
        raise ValueError(
            f"{column.where(unreadable[0])}: the row has no amount. Pass --skip-empty to leave"
            " out all such rows"
        )


def _signed(ledger: Ledger, layout: Layout) -> Ledger:
    """Some banks write every amount as positive, and its side in another column."""
    units, negative, body = ledger.amounts.units, ledger.convention.negative, layout.body
    for index, cell in enumerate(body.rows[0]):
        if cell.strip().upper() not in _SIDES or units.min() < 0:
            continue
        if len(cell.strip()) == 1 and not ledger.amounts.places and not negative:
            continue  # Beside whole numbers, C and D are more likely names.
        sides = [_SIDES.get(cell.upper()) for cell in body.column(index)]
        if None in sides or (len(set(sides)) == 1 and not negative):
            continue
        if not negative:
            raise ValueError(
                f"line {body.lines[0]}: column {index + 1} marks credits and debits, and the"
                " amounts have no sign. Pass --negative CR, --negative DR or --negative none"
            )
        signed = np.where(np.array(sides) == negative, -units, units)
        return replace(ledger, amounts=replace(ledger.amounts, units=signed))
    return ledger


def _notes(layout: Layout, left_out: dict[str, Sequence[int]]) -> Iterator[str]:
    lines = layout.body.lines
    is_table = layout.names or len(layout.body.rows[0]) > 1
    if is_table or any(left_out.values()):
        source = f" from column {layout.column_name}" if is_table else ""
        yield f"Read {counted(len(lines), 'amount')}{source}, lines {lines[0]} to {lines[-1]}."
    for cause, dropped in left_out.items():
        if dropped:
            yield f"Left out {counted(len(dropped), 'row')} ({cause}): line {line_list(dropped)}."
