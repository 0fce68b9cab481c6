"""Meet-in-the-middle on two unsorted lists of sums.

Sorting is most of the cost of meeting in the middle. So a table of flags first sifts out the sums
that have no partner close to the target, and only the few that remain are sorted.
"""

from collections.abc import Sequence
from itertools import cycle

import numpy as np

from jaxss._integers import Integers

_SHORT = 48
_EXPECTED_PAIRS = 8
_WIDENING = 64


def all_sums(groups: Sequence[Integers]) -> Integers:
    """Each sum of one option from every group, in the order of `np.unravel_index`."""
    if len(groups) == 1:
        return groups[0]
    middle = len(groups) // 2
    return (all_sums(groups[:middle])[:, None] + all_sums(groups[middle:])).ravel()


def best_pair(left: Integers, right: Integers, low: int, high: int) -> tuple[int, int] | None:
    """The positions of a pair with the largest sum in `low`..`high`."""
    width = 1
    if low < high:
        spread = int(left.max() - left.min()) + int(right.max() - right.min())
        width += _EXPECTED_PAIRS * spread // (4 * len(left) * len(right))
    rests = high - right
    while True:
        width = min(width, high - low + 1)
        if (pair := _nearest_below(left, rests, width)) or width > high - low:
            return pair
        width *= _WIDENING


def _nearest_below(left: Integers, rests: Integers, width: int) -> tuple[int, int] | None:
    """The pair with the least `rest - left` in 0..`width` - 1."""
    shift = (width - 1).bit_length()
    keys = [left >> shift, rests >> shift] if shift else [left, rests]
    kept = [np.arange(len(left)), np.arange(len(rests))]
    for side in cycle((1, 0)):
        if (before := len(keys[side])) <= _SHORT:
            break
        # A left sum's partner lies in the same cell, or in the next one up.
        passed = _sift(keys[1 - side], keys[side], (2 * side - 1) * (shift > 0))
        keys[side], kept[side] = keys[side][passed], kept[side][passed]
        if not len(passed):
            return None
        if 2 * len(passed) > before:
            break
    lefts, others = kept
    left, rests = left[lefts], rests[others]
    # Where the sieve is stopped by true matches, one of the first few is probably exact.
    if len(left) > _SHORT and (hits := (left == rests[:8, None]).ravel()).any():
        row, column = divmod(int(hits.argmax()), len(left))
        return int(lefts[column]), int(others[row])
    order = left.argsort()
    below = order[left[order].searchsorted(rests, "right") - 1]
    gaps = rests - left[below]
    best = np.where(gaps < 0, width, gaps).argmin()
    return (int(lefts[below[best]]), int(others[best])) if 0 <= gaps[best] < width else None


def _sift(marks: Integers, keys: Integers, neighbour: int) -> Integers:
    """The positions of the keys that may equal a mark, or a mark plus `neighbour`."""
    size = 1 << (12 * len(marks)).bit_length()
    flags = np.zeros(size, np.bool_)
    flags[(marks & size - 1).astype(np.intp, copy=False)] = True
    if neighbour:
        flags |= np.roll(flags, neighbour)
    return flags.take((keys & size - 1).astype(np.intp, copy=False)).nonzero()[0]
