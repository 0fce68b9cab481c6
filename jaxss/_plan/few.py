"""Exactly k items out of many, in about n^(k/2) steps: every half is matched with every other."""

import math
from collections.abc import Iterator

import numpy as np

from jaxss._integers import Integers, mask_of
from jaxss._plan.budget import IMPOSSIBLE, Cost
from jaxss._plan.search import Search

_MAX_SIZE = 12
_MAX_STORED = 2**23
_CHUNK = 2**14


def cost(values: Integers, size: int) -> Cost:
    if not 2 <= size <= _MAX_SIZE:
        return IMPOSSIBLE
    stored, probes = math.comb(len(values), size // 2), math.comb(len(values), size - size // 2)
    slowness = 10 if values.dtype == object else 1
    if stored * slowness > _MAX_STORED:
        return IMPOSSIBLE
    seconds = 2e-4 + slowness * (1.5e-7 * stored + 5e-8 * probes)
    return Cost(seconds, stored * (8 * size + 32 * slowness))


def settle(search: Search, size: int) -> None:
    """The values ascend from 0 or more."""
    values = search.values
    halves = _combinations(len(values), size // 2)
    sums = values[halves].sum(axis=1)
    # Only the smaller items of a subset are looked up, and they hold at most their share of it.
    smaller = np.flatnonzero(sums <= search.cap * (size // 2) // size)
    smaller = smaller[np.argsort(sums[smaller])]
    ascending, last_items = sums[smaller], halves[smaller, -1]
    for done, larger in _larger_halves(halves, len(values), size):
        totals = values[larger].sum(axis=1)
        firsts = larger[:, 0]
        # The smaller half ends before the larger begins, which also bounds its sum.
        most = np.minimum(search.cap - totals, values[firsts - 1] * (size // 2))
        rows = np.flatnonzero((totals + most >= search.floor) & (firsts >= size // 2))
        at = ascending.searchsorted(most[rows], "right") - 1
        while len(rows) and len(ascending):
            reached = totals[rows] + ascending[at]
            better = (at >= 0) & (reached >= search.floor)
            apart = better & (last_items[at] < firsts[rows])
            if apart.any():
                best = np.flatnonzero(apart)[reached[apart].argmax()]
                chosen = np.append(larger[rows[best]], halves[smaller[at[best]]])
                search.offer(mask_of(chosen, len(values)))
            rows, at = rows[better & ~apart], at[better & ~apart] - 1
            search.meter.tick(done)
        if search.done:
            return
    search.finish()


def _combinations(count: int, size: int) -> Integers:
    """Every ascending choice of `size` positions, in lexicographic order."""
    rows = np.arange(count, dtype=np.int32)[:, None]
    for _ in range(size - 1):
        rows = _extended(rows, np.arange(count, dtype=np.int32))
    return rows


def _extended(rows: Integers, firsts: Integers) -> Integers:
    """Each of `firsts` in front of each row that starts after it."""
    lengths = len(rows) - rows[:, 0].searchsorted(firsts, "right")
    at = np.arange(lengths.sum()) + np.repeat(len(rows) - np.cumsum(lengths), lengths)
    return np.column_stack([np.repeat(firsts, lengths), rows[at]])


def _larger_halves(halves: Integers, count: int, size: int) -> Iterator[tuple[float, Integers]]:
    """The choices of the other items in chunks, each with the share that came before it."""
    if size % 2 == 0:
        for start in range(0, len(halves), _CHUNK):
            yield start / len(halves), halves[start : start + _CHUNK]
        return
    step = 1 + _CHUNK // len(halves)
    for start in range(0, count, step):
        rows = _extended(halves, np.arange(start, min(start + step, count), dtype=np.int32))
        for part in range(0, len(rows), _CHUNK):
            yield start / count, rows[part : part + _CHUNK]
