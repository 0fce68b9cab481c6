"""The cell as a kernel, whose state stays on the CPU device between calls."""

import math
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxss._budget import Cost
from jaxss._cells import forms
from jaxss._cells.grid import Grid
from jaxss._cells.intervals import Ends, Intervals, offset_type
from jaxss._cells.segments import shelves
from jaxss._host import bucket, on_cpu
from jaxss._integers import Integers, Mask


class Compiled:
    """The kernel of `ops.approximate` on 64-bit values, one call for each segment."""

    def __init__(self, values: Integers, grid: Grid) -> None:
        self.values, self.grid = values, grid
        self.length = bucket(math.isqrt(len(values)), 8)
        self.history: Ends | None = None

    @property
    def table(self) -> Intervals:
        return Intervals(bucket(self.grid.cells, 2**13), offset_type(self.grid.width))

    @property
    def cost(self) -> Cost:
        count, table = len(self.values), self.table
        row = 2 * table.dtype.itemsize
        memory = row * table.blocks.stride * (count // self.length + self.length + 5)
        clearing, an_item = 5e-10 * memory, 4e-7 + 7e-11 * row * self.grid.cells
        return Cost(clearing + count * an_item, memory, clearing / 2 + self.length * an_item)

    @jax.enable_x64(True)
    def begin(self) -> Ends:
        self.arrays = on_cpu(Grid(*map(np.int64, self.grid)))
        return _begin(self.table, self.arrays)

    @jax.enable_x64(True)
    def advance(self, ends: Ends, values: Integers) -> tuple[Ends, int]:
        ends, room = _advance(self.table, self.arrays, ends, self._padded(values))
        return ends, int(room)

    @jax.enable_x64(True)
    def retrace(self, ends: Ends, values: Integers, room: int) -> tuple[int, Mask]:
        if self.history is None:
            self.history = _shelves(ends, self.length)
        before, mask, self.history = _retrace(
            self.table, self.arrays, ends, self._padded(values), np.int64(room), self.history
        )
        return int(before), np.asarray(mask)[: len(values)]

    def _padded(self, values: Integers) -> Integers:
        return np.pad(values, (0, self.length - len(values)))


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
