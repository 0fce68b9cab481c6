"""Meet-in-the-middle on two unsorted lists of sums.

Sorting is most of the cost of meeting in the middle. So a table of flags first sifts out the sums
that have no partner close to the target, and only the few that remain are sorted.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import cycle

import numpy as np

from jaxss._integers import Integers

_SHORT = 48
_FLAGS_A_SUM = 16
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
    while True:
        width = min(width, high - low + 1)
        if (pair := _nearest_below(left, right, high, width)) or width > high - low:
            return pair
        width *= _WIDENING


def _nearest_below(
    left: Integers, right: Integers, high: int, width: int
) -> tuple[int, int] | None:
    """The pair with the largest sum of the `width` that end at `high`."""
    lists = [left, right]
    sifted: list[list[Integers]] = [[], []]
    for side in cycle((1, 0)):
        if (before := len(lists[side])) <= _SHORT:
            break
        passed = _sift(lists[1 - side], lists[side], high, width)
        if not len(passed):
            return None
        lists[side] = lists[side][passed]
        sifted[side].append(passed)
        if 2 * len(passed) > before:
            break
    if not (pair := _by_sorting(lists[0], high - lists[1], width)):
        return None
    first, second = (
        reduce(lambda at, passed: int(passed[at]), reversed(sifted[side]), pair[side])
        for side in (0, 1)
    )
    return first, second


def _by_sorting(left: Integers, rests: Integers, width: int) -> tuple[int, int] | None:
    # Where the sieve was stopped by true matches, one of the first few is probably exact.
    if len(left) > _SHORT and (hits := (left == rests[:8, None]).ravel()).any():
        row, column = divmod(int(hits.argmax()), len(left))
        return column, row
    order = left.argsort()
    below = order[left[order].searchsorted(rests, "right") - 1]
    gaps = rests - left[below]
    best = int(np.where(gaps < 0, width, gaps).argmin())
    return (int(below[best]), best) if 0 <= gaps[best] < width else None


def _sift(partners: Integers, sums: Integers, high: int, width: int) -> Integers:
    """The positions of the sums that a partner may bring into the `width` that end at `high`."""
    shift, size = (width - 1).bit_length(), 1 << (_FLAGS_A_SUM * len(partners)).bit_length()

    def cells(scratch: Integers) -> Integers:
        # In place, because fresh memory costs more here than the arithmetic.
        if shift:
            scratch >>= shift
        scratch &= size - 1
        return scratch.astype(np.intp, copy=False)

    flags = np.zeros(size, np.bool_)
    marked = cells(high - partners)
    flags[marked] = True
    if shift:
        # A sum lies in the cell of what its partner lacks, or in the one below.
        marked -= 1
        flags[marked] = True
    del marked
    return flags.take(cells(sums.copy())).nonzero()[0]
