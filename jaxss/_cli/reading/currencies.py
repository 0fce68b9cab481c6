"""The currency of each row."""

import re

import numpy as np

from jaxss._cli.reading.column import Column
from jaxss._cli.reading.layout import Layout
from jaxss._cli.reading.notation import currency


def of_rows(layout: Layout, column: Column) -> list[str]:
    """From a column of currencies, else from the amounts and their header. May be empty."""
    header = "".join(layout.names[layout.column : layout.column + 1])
    usual = next(filter(None, map(currency, re.split(r"[\s()\[\],_]+", header))), "")
    return _own_column(layout) or of_amounts(column, usual)


def of_amounts(column: Column, usual: str = "") -> list[str]:
    if not any(written.currency for written in column.notations):
        return []
    # A dollar sign under "Amount (CAD)" is that dollar.
    same = {"": usual, "USD": usual if usual.endswith("D") else "USD"}
    names = [same.get(written.currency, written.currency) for written in column.notations]
    return np.array(names, object)[column.kinds].tolist()


def check_one(column: Column, currencies: list[str], can_filter: bool) -> None:
    named = [name for name in dict.fromkeys(currencies) if name]
    if len(named) > 1:
        only = f"--currency {named[0]} to use only its rows, or " if can_filter else ""
        raise ValueError(
            f"{column.describe(currencies.index(named[1]))} is in {named[1]}, but"
            f" {column.where(currencies.index(named[0]))} is in {named[0]}. Pass"
            f" {only}--currency any to add up different currencies"
        )


def _own_column(layout: Layout) -> list[str]:
    """Of several such columns, the one next after the amounts, or else the nearest, is theirs."""
    top = layout.body[:20]
    found = {index for row in top.rows for index, cell in enumerate(row) if currency(cell)}
    for index in sorted(found, key=lambda index: (abs(index - layout.column), -index)):
        cells = layout.body.column(index)
        names = {cell: currency(cell) or cell.upper() for cell in set(cells)}
        if all(len(name) <= 3 for name in names.values()) and 2 * sum(
            bool(currency(cell)) or not cell for cell in top.column(index)
        ) > len(top.rows):
            return [names[cell] for cell in cells]
    return []
