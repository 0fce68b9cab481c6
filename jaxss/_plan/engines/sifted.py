"""Meet-in-the-middle on every sum of each half, sifted rather than sorted. The quickest way while
the lists fit in the cache."""

from collections.abc import Iterator

import numpy as np

from jaxss._budget import IMPOSSIBLE, Cost, Meter
from jaxss._integers import WORD_LIMIT, Integers, Mask
from jaxss._plan.engines.goal import Goal
from jaxss._plan.middle.sieve import all_sums, best_pair
from jaxss._plan.middle.sum_list import as_integers

_MAX_ITEMS = 40
_GROUP = 6
_BITS = (np.arange(2**_GROUP)[:, None] >> np.arange(_GROUP)) & 1


def cost(goal: Goal) -> Cost:
    if len(goal.values) > _MAX_ITEMS:
        return IMPOSSIBLE
    length, total = 2 ** (len(goal.values) / 2), sum(goal.values)
    slowness = 1 if total < WORD_LIMIT else 20 + total.bit_length() / 16
    seconds = 6e-5 + slowness * length * (1.5e-8 if length <= 2**15 else 4e-8)
    return Cost(seconds, 100 * slowness * length, seconds) if seconds < 0.1 else IMPOSSIBLE


def search(goal: Goal, meter: Meter) -> Iterator[Mask]:
    values = as_integers(goal.values)
    low, high = goal.low, goal.high
    if not goal.upward:
        values, low, high = -values, -high, -low
    halves = values[::2], values[1::2]
    if pair := best_pair(_subset_sums(halves[0]), _subset_sums(halves[1]), low, high):
        yield np.array([pair[at % 2] >> at // 2 & 1 for at in range(len(values))], np.bool_)


def _subset_sums(values: Integers) -> Integers:
    """The bits of a sum's position say which items make it."""
    parts = [values[at : at + _GROUP] for at in range(0, max(len(values), 1), _GROUP)]
    return all_sums([_BITS[: 2 ** len(part), : len(part)] @ part for part in reversed(parts)])
