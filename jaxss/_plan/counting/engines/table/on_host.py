"""The table in NumPy, updated in place: slower than the kernel, but nothing to compile."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxss._integers import Integers
from jaxss._plan.budget import Cost, Meter
from jaxss._plan.counting.engines.table import moduli
from jaxss._plan.counting.engines.table.windows import Effort, Windows

Table = NDArray[Any]
Readout = Callable[[Table], Integers]
"""Takes the final table for one modulus to what is wanted of it, in wrapping int64."""
Undo = list[tuple[Table, Table]]

_WORD_BITS = 64
_LEAST_ROOM = 12
_ROOM_ABOVE_A_RESIDUE = 33


def cost(effort: Effort, bits: float) -> Cost:
    columns = 1 if bits < _WORD_BITS else moduli.prime_count(bits)
    each = 3e-10 if bits < _WORD_BITS else 5e-10
    seconds = 2e-6 * effort.runs + columns * (each * effort.cells + 1e-9 * effort.table)
    return Cost(seconds, 24 * columns * effort.table + 100 * effort.runs)


def residues(
    windows: Windows, bits: float, readout: Readout, meter: Meter
) -> tuple[list[Integers], list[int]]:
    """The readouts, and their moduli."""
    table, items = np.zeros(windows.shape, np.uint64), len(windows.values)
    table[0, 0] = 1
    if bits < _WORD_BITS:
        add_items(table, windows, range(items), meter)
        return [readout(table.view(np.int64))], [2**_WORD_BITS]
    # An item at most doubles a count, so there is no need to reduce until the word is nearly full.
    done = 0
    while done < items and (room := _WORD_BITS - int(table.max()).bit_length()) > _LEAST_ROOM:
        add_items(table, windows, range(done, done := min(done + room, items)), meter)
    primes = moduli.primes_for(bits)
    table = np.stack([_reduced(table, prime) for prime in primes])
    while done < items:
        add_items(
            table, windows, range(done, done := min(done + _ROOM_ABOVE_A_RESIDUE, items)), meter
        )
        for column, prime in zip(table, primes, strict=True):
            live = column[:, windows.lows[done].min() : windows.stops[done].max()]
            live[...] = _reduced(live, prime)
    return [readout(column) for column in table.view(np.int64)], primes


def add_items(
    table: Table, windows: Windows, items: range, meter: Meter, undo: list[Undo] | None = None
) -> None:
    """Works on the last two axes. `undo` gains, for each item, the cells as they were before."""
    after = slice(items.start + 1, items.stop + 1)
    values, totals = (
        x[items.start : items.stop].tolist() for x in (windows.values, windows.totals)
    )
    lows = np.maximum(windows.lows[after], windows.values[items.start : items.stop, None]).tolist()
    rows = list(table.swapaxes(0, -2))
    step = int(windows.sized)
    for value, total, low, stop in zip(
        values, totals, lows, windows.stops[after].tolist(), strict=True
    ):
        if not step and (kept := total // 2 + 1) < (end := min(stop[0], total + 1)):
            rows[0][..., kept:end] = rows[0][..., total - end + 1 : total - kept + 1][..., ::-1]
        if undo is not None:
            undo.append([])
        for row in range(len(rows) - 1, step - 1, -1):
            if low[row] < stop[row]:
                cells = rows[row][..., low[row] : stop[row]]
                if undo is not None:
                    undo[-1].append((cells, cells.copy()))
                cells += rows[row - step][..., low[row] - value : stop[row] - value]
        meter.tick()


def _reduced(counts: Table, prime: int) -> Table:
    """NumPy vectorises a division by one number, but not a remainder."""
    return counts - counts // np.uint64(prime) * np.uint64(prime)
