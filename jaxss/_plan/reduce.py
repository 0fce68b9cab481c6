"""Restatements of a search that make it smaller and lose no best subset."""

import math

import numpy as np

from jaxss._integers import Integers, Mask, integers, mask_of, total_of
from jaxss._plan.search import Search


def normalised(search: Search) -> Search:
    """Positive values that each fit and share no divisor. Settles the case where all fit."""
    values = search.values
    smallest = int(values.min(initial=1))
    if smallest < 0:
        # Taking every negative item and then putting one back adds its absolute value.
        negative = values < 0
        offset = total_of(values, negative)
        return normalised(search.restate(np.abs(values), lambda mask: mask ^ negative, offset))
    if search.cap < 0:
        search.finish()
        return search
    if smallest == 0 or int(values.max(initial=0)) > search.cap:
        search = picked(search, np.flatnonzero((values > 0) & (values <= search.cap)))
    if int(search.values.sum()) <= search.cap:
        search.offer(np.ones(len(search.values), np.bool_))
        search.finish()
    elif (divisor := common_divisor(search.values)) > 1:
        search = search.restate(integers(search.values // divisor), lambda mask: mask, 0, divisor)
    return search


def picked(search: Search, positions: Integers) -> Search:
    """The items at `positions`, in that order, where no other item is of use."""
    values = search.values
    return search.restate(integers(values[positions]), lambda m: mask_of(positions[m], len(values)))


def ascending(search: Search) -> Search:
    return picked(search, np.argsort(search.values))


def common_divisor(values: Integers) -> int:
    divisor = math.gcd(*values[:16].tolist())
    if divisor == 1 or (divisor and not (values % divisor).any()):
        return divisor
    return abs(int(np.gcd.reduce(values)))


def without_repeats(search: Search) -> Search:
    """Bundles c copies of a value into about log2(c) items. The values are ascending."""
    values = search.values
    if not (values[2:] == values[:-2]).any():
        return search
    starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    stops = np.append(starts[1:], len(values))
    # Some best subset differs from the greedy prefix in fewer than 2 x the largest value items:
    # adding and removing in turn keeps the sum in a range that wide, and no sum need come twice.
    reach = min(2 * int(values[-1]), len(values))
    prefix = int(np.searchsorted(np.cumsum(values), search.cap, "right"))
    taken = np.clip(prefix, starts, stops)
    firsts, lasts = np.maximum(taken - reach, starts), np.minimum(taken + reach, stops)
    fixed = np.arange(len(values)) < np.repeat(firsts, stops - starts)
    bundles = []
    for first, last in zip(firsts.tolist(), lasts.tolist(), strict=True):
        width = 1
        while first < last:
            bundles.append(slice(first, min(first + width, last)))
            first, width = first + width, 2 * width

    def lift(mask: Mask) -> Mask:
        chosen = fixed.copy()
        for index in np.flatnonzero(mask):
            chosen[bundles[index]] = True
        return chosen

    bundled = np.array([values[b.start] * (b.stop - b.start) for b in bundles], values.dtype)
    return search.restate(bundled, lift, total_of(values, fixed))
