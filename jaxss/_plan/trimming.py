"""The repaired cell of `_cells/intervals.py`, driven from the host on values of any size.

Rounding large values to fit a word would lose subsets that only just fit, so no digit is dropped.
"""

import math
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxss._budget import IMPOSSIBLE, Cost, Meter
from jaxss._cells import forms
from jaxss._cells.intervals import MAX_CELLS, Ends, Grid, Intervals, offset_type
from jaxss._cells.segments import shelves
from jaxss._host import bucket, on_cpu, setup_seconds
from jaxss._integers import Integers, Mask


def with_item(rooms: Integers, value: int, width: int) -> Integers:
    """The cell on an ascending list: it keeps the first and the last room of each interval."""
    rooms = np.concatenate([rooms[rooms.searchsorted(value) :] - value, rooms])
    rooms.sort(kind="stable")
    cells = rooms // width
    at_an_end = np.ones(len(rooms), np.bool_)
    at_an_end[1:-1] = cells[:-2] != cells[2:]
    return rooms[at_an_end]


class Listed:
    """A state is the ascending list of its rooms. Suits few items, and values beyond 64 bits."""

    def __init__(self, values: Integers, grid: Grid) -> None:
        self.values, self.grid = values, grid
        self.length = math.isqrt(len(values)) + 1

    @property
    def cost(self) -> Cost:
        cells, count = self.grid.target // self.grid.width + 1, len(self.values)
        rooms = float(min(2 * cells, 2 ** min(count, 200)))
        digits = self.grid.target.bit_length() / 30
        seconds, size = (
            (2e-7 + 2e-8 * digits, 40 + 4 * digits) if self.values.dtype == object else (1.5e-8, 8)
        )
        doubling = min(count, int(rooms).bit_length() - 1)
        return Cost(
            1.2e-5 * count + seconds * rooms * (count - doubling + 2),
            size * rooms * min(2 * self.length + 8, count - doubling + 10),
        )

    def begin(self) -> Integers:
        return np.array([self.grid.target], self.values.dtype)

    def advance(self, rooms: Integers, values: Integers) -> tuple[Integers, int]:
        for value in values.tolist():
            if rooms[0] > self.grid.slack:
                rooms = with_item(rooms, value, self.grid.width)
        return rooms, int(rooms[0])

    def retrace(self, rooms: Integers, values: Integers, room: int) -> tuple[int, Mask]:
        history: list[Integers] = []
        while not _holds(rooms, room):
            history.append(rooms)
            rooms = with_item(rooms, values[len(history) - 1], self.grid.width)
        mask = np.zeros(len(values), np.bool_)
        for index in reversed(range(len(history))):
            if not _holds(history[index], room):
                mask[index], room = True, room + int(values[index])
        return room, mask


class Compiled:
    """The kernel of `ops.approximate` on 64-bit values, one call for each segment."""

    def __init__(self, values: Integers, grid: Grid) -> None:
        self.values, self.grid = values, grid
        self.length = bucket(math.isqrt(len(values)), 8)
        self.cells = grid.target // grid.width + 1
        self.history: Ends | None = None

    @property
    def table(self) -> Intervals:
        return Intervals(bucket(self.cells, 2**13), offset_type(self.grid.width))

    @property
    def cost(self) -> Cost:
        if self.values.dtype == object or self.cells > MAX_CELLS:
            return IMPOSSIBLE
        count, table = len(self.values), self.table
        row = 2 * table.dtype.itemsize
        memory = row * table.blocks.stride * (count // self.length + self.length + 5)
        sweeps = count * (4e-7 + 7e-11 * row * self.cells)
        return Cost(setup_seconds(0.1) + 5e-10 * memory + sweeps, memory)

    def begin(self) -> Ends:
        self.arrays = on_cpu(Grid(*map(np.int64, self.grid)))
        return _begin(self.table, self.arrays)

    def advance(self, ends: Ends, values: Integers) -> tuple[Ends, int]:
        ends, room = _advance(self.table, self.arrays, ends, self._padded(values))
        return ends, int(room)

    def retrace(self, ends: Ends, values: Integers, room: int) -> tuple[int, Mask]:
        if self.history is None:
            self.history = _shelves(ends, self.length)
        before, mask, self.history = _retrace(
            self.table, self.arrays, ends, self._padded(values), np.int64(room), self.history
        )
        return int(before), np.asarray(mask)[: len(values)]

    def _padded(self, values: Integers) -> Integers:
        return np.pad(values, (0, self.length - len(values)))


Scheme = Listed | Compiled
SCHEMES = (Listed, Compiled)


@jax.enable_x64(True)
def best_subset(scheme: Scheme, meter: Meter) -> Mask:
    """The subset that leaves the least room, or one that leaves at most the grid's slack."""
    values = scheme.values
    passed: list[tuple[slice, Any]] = []
    state: Any = scheme.begin()
    room = scheme.grid.target
    for start in range(0, len(values), scheme.length):
        meter.tick(start / len(values))
        segment = slice(start, start + scheme.length)
        passed.append((segment, state))
        state, room = scheme.advance(state, values[segment])
        if room <= scheme.grid.slack:
            break
    mask = np.zeros(len(values), np.bool_)
    for segment, state in reversed(passed):
        meter.tick()
        room, mask[segment] = scheme.retrace(state, values[segment], room)
    return mask


def _holds(rooms: Integers, room: int) -> bool:
    """The last room is the target, so the search stays inside the list."""
    return bool(rooms[rooms.searchsorted(room)] == room)


_begin = jax.jit(Intervals.begin, static_argnums=0)
_shelves = jax.jit(shelves, static_argnums=1)


@partial(jax.jit, static_argnums=0)
def _advance(table: Intervals, grid: Grid, ends: Ends, values: Array) -> tuple[Ends, Array]:
    def kernel(grid: Grid, ends: Ends, values: Array) -> tuple[Ends, Array]:
        ends, _ = table.advance(grid, ends, values, table.least(grid, ends))
        return ends, table.least(grid, ends)

    return forms.native(kernel)(grid, ends, values)


@partial(jax.jit, static_argnums=0, donate_argnums=5)
def _retrace(table: Intervals, *arguments: Any) -> tuple[Array, Array, Ends]:
    return forms.native(table.retrace)(*arguments)
