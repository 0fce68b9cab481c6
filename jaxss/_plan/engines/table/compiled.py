"""A table that stays on the CPU device between calls of its kernel."""

from functools import partial

import jax
import numpy as np
from jax import Array

from jaxss._cells import forms
from jaxss._cells.driver import Scan
from jaxss._cells.table import Table
from jaxss._host import on_cpu
from jaxss._integers import Mask
from jaxss._plan.engines.goal import Goal


class CompiledTable:
    def __init__(self, goal: Goal, items: int, capacity: int) -> None:
        self.goal, self.table = goal, Table(items, capacity)
        padded = np.zeros(items, np.int32)
        padded[: len(goal.values)] = goal.values
        self.values = on_cpu(padded)
        self.scan = _begin(self.table, self.values)

    def largest_up_to(self, target: int, items: int) -> tuple[int, Mask]:
        """The best subset of the first `items`, which are added unless they have been already."""
        settings = np.array([self.goal.high, self.goal.ideal, items, target], np.int32)
        self.scan, total, mask = _advance(self.table, self.scan, self.values, settings)
        return int(total), np.asarray(mask)[: len(self.goal.values)]


@partial(jax.jit, static_argnums=0)
def _begin(table: Table, values: Array) -> Scan:
    return table.begin(values)


@partial(jax.jit, static_argnums=0, donate_argnums=1)
def _advance(table: Table, scan: Scan, values: Array, settings: Array) -> tuple[Scan, Array, Array]:
    def kernel(scan: Scan, values: Array, settings: Array) -> tuple[Scan, Array, Array]:
        limit, wanted, stop, target = settings
        scan = table.fill(scan, values, limit, wanted, stop)
        return scan, *table.select(scan, values, target)

    return forms.native(kernel)(scan, values, settings)
