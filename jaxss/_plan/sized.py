"""Searches among the subsets with a given count of items."""

import numpy as np

from jaxss._integers import Integers, integers, mask_of
from jaxss._plan import few, reduce
from jaxss._plan.budget import Cost
from jaxss._plan.exact import ADVICE, ExactPlan
from jaxss._plan.search import Search


def open_sizes(search: Search, sizes: range) -> list[int]:
    """The sizes that bounds do not settle, most promising first. The values ascend.

    The subsets of one size lie between its smallest items and its largest. Where the largest fit
    under the cap, they are offered; where the smallest do not, the size is ruled out.
    """
    values = search.values
    counts, least, most = _extremes(values, sizes)
    if len(closed := np.flatnonzero(most <= search.cap)):
        count = counts[closed[most[closed].argmax()]]
        search.offer(np.arange(len(values)) >= len(values) - count)
    still = (least <= search.cap) & (most > search.cap)
    if not still.any():
        search.finish()
        return []
    # A size is promising if the cap lies near its mean sum, measured against its range.
    counts, least, most = counts[still], least[still], most[still]
    mean = int(values.sum()) // max(len(values), 1)
    distance = np.abs(counts.astype(values.dtype) * mean - search.cap) / (most - least)
    return counts[np.argsort(distance, kind="stable")].tolist()


def sizes_in_reach(search: Search, sizes: range) -> list[int]:
    """The sizes whose sums meet the range of the search, in order. The values ascend."""
    counts, least, most = _extremes(search.values, sizes)
    return counts[(least <= search.cap) & (most >= search.floor)].tolist()


def of_size(search: Search, size: int) -> tuple[Search, int]:
    """The part of a search with this count of items, and the count that it has there.

    The values ascend. Those of the part ascend from 0, and at most half of them are to be taken.
    """
    values, count = search.values, len(search.values)
    if 2 * size > count:
        # Choose the items to leave out.
        left_out = search.part(-values[::-1], lambda mask: ~mask[::-1], int(values.sum()))
        return of_size(left_out, count - size)
    least = int(values[0])
    raised = integers(values.astype(object) - least if abs(least) * count >> 60 else values - least)
    fitting = raised <= search.cap - size * least - int(raised[: size - 1].sum())
    # No subset needs more than `size` copies of a value.
    fitting[size:] &= raised[size:] != raised[:-size]
    kept = np.flatnonzero(fitting)
    divisor = reduce.common_divisor(raised[kept]) or 1
    part = search.part(
        integers(raised[kept] // divisor), lambda m: mask_of(kept[m], count), size * least, divisor
    )
    open_sizes(part, range(size, min(size, len(kept)) + 1))
    return part, size


class SizedPlan:
    """The cheapest exact way to settle a search that `of_size` made."""

    def __init__(self, search: Search, size: int) -> None:
        self.search, self.size = search, size
        self.encoded = ExactPlan(_encoded(search, size))
        self.cost: Cost = min(
            self.encoded.cost,
            few.cost(search.values, size),
            key=lambda cost: (cost.bytes > search.meter.memory, cost),
        )

    def run(self) -> None:
        if self.cost is self.encoded.cost:
            return self.encoded.run()
        self.search.meter.charge(self.cost, ADVICE)
        self.search.meter.method = "few"
        few.settle(self.search, self.size)


def _extremes(values: Integers, sizes: range) -> tuple[Integers, Integers, Integers]:
    """The sizes, with the least and the greatest sum of each."""
    below = np.cumsum(np.append(np.zeros(1, values.dtype), values))
    counts = np.arange(sizes.start, sizes.stop)
    return counts, below[counts], below[-1] - below[len(values) - counts]


def _encoded(search: Search, size: int) -> Search:
    """A search with no size: each value is raised so far that only this count can be in range."""
    values = search.values.astype(object)
    one_more, one_fewer = values[: size + 1].sum(), values[len(values) - size + 1 :].sum()
    lift = max(search.cap - one_more, one_fewer - search.floor, 0) + 1
    return search.restate(integers(values + lift), lambda mask: mask, -size * lift)
