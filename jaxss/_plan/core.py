"""Looks for an exact hit by cutting the instance down to a small core, and solving that.

A greedy fill fixes all but a pool of the items. Karmarkar and Karp's differencing then ties the
pool's largest items to opposite sides, two at a time, which leaves few choices of small amounts.
"""

import heapq

import numpy as np

from jaxss._integers import Integers, Mask
from jaxss._plan.exact import ExactPlan
from jaxss._plan.search import Search
from jaxss._plan.sum_list import as_integers

_FILL_ROUNDS = 24
_MAX_POOL = 2**15


def try_core(search: Search, size: int, seed: int = 0) -> None:
    """Offers the best subset of a core of `size` items. The values are positive.

    Works best on ascending values. Each `seed` gives another core.
    """
    values = search.values
    bits = int(values.max()).bit_length()
    pool_size = min(max(24, size * bits * bits // 56), _MAX_POOL)
    if len(values) <= pool_size + size:
        pool, fixed, room = np.arange(len(values)), np.zeros(len(values), np.bool_), search.cap
    else:
        half = pool_size // 2
        pool = np.append(
            np.arange(half), np.arange(half, len(values), (len(values) - half) // half)
        )
        spare = int(values[pool].sum()) // 2
        fixed, left_over = greedy_fill(values, search.cap - spare, pool)
        room = left_over + spare
    changes, base, groups = _differenced(values[pool].tolist(), room, size, seed)

    def lift(mask: Mask) -> Mask:
        chosen = fixed.copy()
        chosen[pool] = base ^ np.append(mask, False)[groups]
        return chosen

    offset = search.cap - room + int(values[pool[base]].sum())
    plan = ExactPlan(search.part(as_integers(changes), lift, offset))
    if search.meter.allows(plan.cost):
        plan.run()


def greedy_fill(values: Integers, room: int, skipped: Integers) -> tuple[Mask, int]:
    """Takes items from the end while they fit. Returns their mask and the room that is left."""
    offered = values.copy()
    offered[skipped] = 0
    taken = np.zeros(len(values), np.bool_)
    end = len(values)
    for _ in range(_FILL_ROUNDS):
        if room <= 0 or not end:
            break
        ahead = offered[:end][::-1]
        fits = (ahead <= room) & (ahead > 0)
        filled = np.cumsum(ahead * fits)
        count = int(filled.searchsorted(room, "right"))
        taken[end - count : end] = fits[:count][::-1]
        room -= int(filled[count - 1])
        end -= count
    return taken, room


def _differenced(
    values: list[int], room: int, size: int, seed: int
) -> tuple[list[int], Mask, Integers]:
    """Ties the items into at most `size` groups that each flip as one.

    Returns what flipping each group adds, the mask before any flip, and each item's group, which
    is one past the last for an item that is fixed.
    """
    count = len(values)
    heap = [(-value, item) for item, value in enumerate(values)]
    heapq.heapify(heap)
    # A tie (item, other, same) puts an item on the same side as another, or on the opposite one.
    # The node `count` stands for the items left out.
    ties = []
    # Twice the room, less the total: zero when the room is best served by half of the rest.
    lean = 2 * room - sum(values)
    coins = np.random.default_rng(seed).random(count) if seed else None
    while len(heap) > size:
        negative, item = heapq.heappop(heap)
        if (coins is not None and coins[item] < 0.1) or abs(lean) >= -heap[0][0]:
            ties.append((item, count, lean <= 0))
            lean += negative if lean > 0 else -negative
        else:
            ties.append((heap[0][1], item, False))
            heapq.heapreplace(heap, (negative - heap[0][0], item))
    base, groups = [False] * (count + 1), [len(heap)] * (count + 1)
    for group, (_, item) in enumerate(heap):
        groups[item] = group
    for item, other, same in reversed(ties):
        base[item], groups[item] = base[other] == same, groups[other]
    return [-negative for negative, _ in heap], np.array(base[:-1]), np.array(groups[:-1])
