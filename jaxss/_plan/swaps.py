"""Looks for an exact hit with a given count of items, by swapping items for their neighbours."""

import math

import numpy as np

from jaxss._integers import Integers, Mask, mask_of
from jaxss._plan import reduce
from jaxss._plan.core import try_core
from jaxss._plan.search import Search
from jaxss._plan.sum_list import SumList, nearest_pair

_MAX_LIST_BITS = 20


def try_swaps(search: Search, size: int, effort: int, seed: int = 0) -> None:
    """Offers the best of about 2^`effort` subsets of `size` items.

    The values ascend. The smallest `size` of them fit under the cap, and the largest do not.
    """
    values = search.values
    rng = np.random.default_rng([effort, seed])
    chosen = _near_the_cap(values, size, search.cap, rng)
    start = mask_of(chosen, len(values))
    search.offer(start)
    if search.done:
        return
    # Each chosen item may move to any place up to halfway to the next chosen one.
    edges = np.concatenate([[0], (chosen[:-1] + chosen[1:] + rng.integers(1, 3, size - 1)) // 2])
    widths = np.diff(edges, append=len(values))
    movable = np.flatnonzero(widths > 1)
    if len(movable) > 2 * effort:
        here = chosen[movable]
        there = np.where(here > edges[movable], here - 1, here + 1)

        def lift(mask: Mask) -> Mask:
            return start ^ mask_of(np.append(here[mask], there[mask]), len(values))

        swaps = search.part(values[there] - values[here], lift, int(values[chosen].sum()))
        if not (swaps := reduce.normalised(swaps)).done:
            try_core(swaps, effort, seed)
    else:
        _try_places(search, chosen, edges, widths, min(effort / 2 + 1, _MAX_LIST_BITS))


def _near_the_cap(values: Integers, size: int, cap: int, rng: np.random.Generator) -> Integers:
    """Ascending positions, spread out at random, whose values add up to a little under the cap."""
    free = len(values) - size
    steps = np.cumsum(rng.exponential(size=(max(1, 256 // size), size + 1)), axis=1)
    draws = (steps[:, :-1] / steps[:, -1:] * free).round().astype(np.int64)
    # Sorted by column, the subsets form a chain from the smallest items to the largest.
    chain = np.vstack([np.zeros(size, np.int64), np.sort(draws, axis=0), np.full(size, free)])
    chain += np.arange(size)
    step = int(values[chain].sum(axis=1).searchsorted(cap, "right"))
    lower, upper = chain[step - 1], chain[step]
    # Move from one link towards the next, top item first, as far as the cap allows.
    rises = np.cumsum((values[upper] - values[lower])[::-1])
    last = size - 1 - int(rises.searchsorted(cap - values[lower].sum(), "right"))
    chosen = np.append(lower[: last + 1], upper[last + 1 :])
    room = cap - values[chosen].sum() + values[chosen[last]]
    chosen[last] = values.searchsorted(room, "right") - 1
    return chosen


def _try_places(
    search: Search, chosen: Integers, edges: Integers, widths: Integers, bits: float
) -> None:
    """Meets in the middle over a few places for each item, on two lists of about 2^`bits` sums."""
    values = search.values
    sides = []
    for slots in (np.argsort(widths, kind="stable")[parity::2].tolist() for parity in (0, 1)):
        places, left = [], bits
        for done, slot in enumerate(slots):
            count = min(int(widths[slot]), max(1, round(2 ** (left / (len(slots) - done)))))
            first = min(
                max(chosen[slot] - count // 2, edges[slot]), edges[slot] + widths[slot] - count
            )
            places.append(slice(first, first + count))
            left -= math.log2(count)
        groups = [values[place] for place in places] or [values[:1] * 0]
        sides.append((places, SumList(groups, search.cap, search.meter)))
    if pair := nearest_pair(sides[0][1].sums, sides[1][1].sums, search.cap):
        moved = [
            place.start + option
            for (places, sums), total in zip(sides, pair, strict=True)
            for place, option in zip(places, next(sums.choices(total)), strict=False)
        ]
        search.offer(mask_of(moved, len(values)))
