"""The part of the table of counts that is live after each item.

A cell is live if the items so far can reach it, and the items to come can take it into a band.
"""

import math
from typing import NamedTuple

import numpy as np

from jaxss._integers import Integers
from jaxss._plan.counting.tally import Tally, prefix_sums

_ESTIMATED_FROM = 2**12


class Effort(NamedTuple):
    cells: float
    """Updated, over all items."""
    runs: float
    """Of cells that lie side by side."""
    table: float
    """Cells in the table."""


class Windows(NamedTuple):
    """After `i` items, the sums `lows[i, row]` up to `stops[i, row]` of each row are live.

    Without sizes, the counts are symmetric about `totals[i] / 2`, and no window passes that.
    """

    order: Integers
    values: Integers
    totals: Integers
    lows: Integers
    stops: Integers
    sized: bool
    shape: tuple[int, int]
    """Of the table: rows and sums."""

    @property
    def cells(self) -> Integers:
        """For each item, the cells that it updates."""
        return np.maximum(self.stops - self.lows, 0)[1:].sum(axis=1)

    @property
    def effort(self) -> Effort:
        lengths = np.maximum(self.stops - self.lows, 0)
        return Effort(float(lengths.sum()), float(np.count_nonzero(lengths)), math.prod(self.shape))

    def live(self, items: int) -> slice:
        """The sums that are live in some row."""
        return slice(self.lows[items].min(), self.stops[items].max())


def windows(tally: Tally, whole: bool = False, every: int = 1) -> Windows:
    """`whole` keeps every cell below the bands as well. `every` skips items, for an estimate."""
    count = len(tally.values)
    order, low = np.arange(count), 0 if whole else tally.low
    if not tally.sized and 2 * low > tally.high:
        # The window opens as slowly as it can, and closes as early: small items at both ends.
        order = np.append(order[::2], order[1::2][::-1])
    values = tally.values[order].astype(np.int64)
    totals = prefix_sums(values)
    if not tally.sized:
        before = totals[::every, None]
        lows = np.maximum(before + (low - tally.total), 0)
        return Windows(
            order,
            values,
            totals,
            lows,
            np.minimum(before >> 1, tally.high) + 1,
            False,
            (1, min(tally.high, tally.total // 2) + 1),
        )
    items, rows = np.arange(0, count + 1, every)[:, None], np.arange(tally.rows)[None]
    fewest = np.maximum((0 if whole else tally.sizes[0]) - rows, 0)
    most = np.minimum(tally.rows - 1 - rows, count - items)
    lows = np.maximum(totals[rows], low - (tally.total - totals[count - most]))
    highs = np.minimum(
        totals[items] - totals[np.maximum(items - rows, 0)],
        tally.high - (totals[np.minimum(items + fewest, count)] - totals[items]),
    )
    stops = np.where((rows <= items) & (items + fewest <= count), highs + 1, 0)
    return Windows(order, values, totals, lows, stops, True, (tally.rows, tally.high + 1))


def effort(tally: Tally, whole: bool = False) -> Effort:
    every = 1 + len(tally.values) // max(_ESTIMATED_FROM // tally.rows, 32)
    cells, runs, table = windows(tally, whole, every).effort
    return Effort(every * cells, every * runs, table)
