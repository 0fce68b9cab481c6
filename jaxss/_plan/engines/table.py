"""The table of sums on the compiled kernel: n x target / 32 steps, and log2(n) bits a sum."""

from collections.abc import Iterator
from functools import partial

import jax
import numpy as np
from jax import Array

from jaxss._cells import forms
from jaxss._cells.driver import Scan
from jaxss._cells.table import Table
from jaxss._host import bucket, on_cpu
from jaxss._integers import Mask
from jaxss._plan.budget import IMPOSSIBLE, Cost, Meter
from jaxss._plan.engines.goal import Goal

_SECONDS_A_BIT = 1.5e-11
_SECONDS_A_CALL = 0.1
# A share of the time to compile, which keeps small instances away from a compiler.
_SETUP_SECONDS = 0.01


def cost(goal: Goal) -> Cost:
    if goal.high >= 2**31 - 1 or len(goal.values) > 2**22:
        return IMPOSSIBLE
    memory = _shape(goal).bytes
    return Cost(_SETUP_SECONDS + 5e-10 * memory + _SECONDS_A_BIT * goal.swept_bits(), memory)


def search(goal: Goal, meter: Meter) -> Iterator[Mask]:
    table, count = _shape(goal), len(goal.values)
    padded = np.zeros(table.items, np.int32)
    padded[:count] = goal.values
    values = on_cpu(padded)
    scan = _begin(table, values)

    def largest_up_to(target: int, items: int) -> tuple[int, Mask]:
        nonlocal scan
        settings = np.array([goal.high, goal.ideal, items, target], np.int32)
        scan, total, mask = _advance(table, scan, values, settings)
        return int(total), np.asarray(mask)[:count]

    stride = 2 + 2 * int(min(_SECONDS_A_CALL, meter.grace) / _SECONDS_A_BIT / (goal.high + 1) / 2)
    for items in range(stride, count + stride + 1, stride):
        total, mask = largest_up_to(goal.ideal, min(items, count))
        if total >= goal.low:
            yield mask
        if total == goal.ideal:
            return
        meter.tick(min(items / (count + 1), 1))
    # The kernel looks downwards, so the smallest sum in the range takes a bisection.
    low, high = goal.low, goal.high
    while not goal.upward and low <= high:
        middle = (low + high) // 2
        total, mask = largest_up_to(middle, count)
        if total >= low:
            yield mask
            high = total - 1
        else:
            low = middle + 1


def _shape(goal: Goal) -> Table:
    return Table(bucket(len(goal.values) + 2, 256, 8) - 2, bucket(goal.high + 1, 2**20) - 1)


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
