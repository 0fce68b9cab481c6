"""Meet-in-the-middle in slabs, after Schroeppel and Shamir: 2^(n/2) time on every core, and
about a five-hundredth of that in memory.

Values too wide for a machine word are matched on their leading bits, and each match is then
checked in full.
"""

import itertools
import math
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import NamedTuple

import jax
import numpy as np

from jaxss._cells import join
from jaxss._host import bucket, cores, on_cpu
from jaxss._integers import Integers, Mask, total_of
from jaxss._plan.budget import IMPOSSIBLE, Cost, Meter
from jaxss._plan.engines.goal import Goal, Unsuited
from jaxss._plan.sum_list import SubsetSums, among, as_integers, length_bound

_MAX_ROW_ITEMS = 11
_MAX_LIST = 2**24 - 1
_STEPS_A_CALL = 2**23
_MAX_FALSE_MATCHES = 20_000
# A share of the time to compile, which keeps small instances away from a compiler.
_SETUP_SECONDS = 0.004


class _Stretch(NamedTuple):
    """Left values that are still to be swept, and the width of slab to begin with."""

    start: int
    stop: int
    width: int


def cost(goal: Goal) -> Cost:
    half = goal.values[::2]
    rows = _row_items(half, goal.high)
    stored = length_bound(half[: len(half) - rows], goal.high)
    if stored > _MAX_LIST:
        return IMPOSSIBLE
    steps = 2 * length_bound(half, goal.high)
    seconds = _SETUP_SECONDS + 5e-8 * stored + 3e-9 * steps * (1 + 2**rows / 2**10)
    return Cost(seconds, 16 * (4 * stored + bucket(int(stored) + 1, 2**15, 8)))


def search(goal: Goal, meter: Meter) -> Iterator[Mask]:
    values = as_integers(goal.values)
    shift = max(0, sum(goal.values).bit_length() - 60)
    leading = np.array([value >> shift for value in goal.values], np.int64)
    left, right = (_Half(leading, parity, goal.high >> shift, meter) for parity in (0, 1))
    # The bits that were dropped can add this much to a sum.
    slack = sum(value % 2**shift for value in goal.values) >> shift
    slack += shift > 0

    def sweep(stretch: _Stretch, low: int, high: int) -> tuple[_Stretch, int, join.Sweep]:
        # x + r is in low..high where y = high - r is at most high - low above x.
        settings = np.array([*stretch, high - low, _STEPS_A_CALL])
        with jax.enable_x64(True):
            result = join.join(
                left.side(0, stretch.start), right.side(high, stretch.start), settings
            )
            return stretch, high, jax.device_get(result)

    pending = deque(_stretches(left, right, goal.ideal >> shift))
    span = sum(stretch.stop - stretch.start for stretch in pending)
    swept = false_matches = 0
    running: set[Future[tuple[_Stretch, int, join.Sweep]]] = set()
    with ThreadPoolExecutor(cores()) as pool:
        while (pending or running) and goal.low <= goal.high:
            while pending and len(running) < cores():
                window = max((goal.low >> shift) - slack, 0), goal.high >> shift
                running.add(pool.submit(sweep, pending.popleft(), *window))
            # Results are taken in the order of their stretches, so that the answer is repeatable.
            finished, running = wait(running)
            for stretch, high, result in sorted((f.result() for f in finished), key=lambda r: r[0]):
                pairs = result.matches[: 2 * min(int(result.found), join.MAX_MATCHES)].reshape(
                    -1, 2
                )
                found = [(x, high - y) for x, y in pairs.tolist()]
                for x, r in sorted(found, key=sum, reverse=goal.upward):
                    if not (goal.low >> shift) - slack <= x + r <= goal.high >> shift:
                        continue
                    for mask in (a | b for a in left.masks(x) for b in right.masks(r)):
                        if goal.low <= (total := total_of(values, mask)) <= goal.high:
                            yield mask
                            goal = goal.beyond(total)
                        elif shift and (false_matches := false_matches + 1) > _MAX_FALSE_MATCHES:
                            raise Unsuited
                        if not shift:
                            break
                start, width = int(result.start), int(result.width)
                if result.found > join.MAX_MATCHES:
                    start, width = stretch.start, stretch.width
                elif result.crowded:
                    width = width // 8 + 1
                swept += min(start, stretch.stop) - stretch.start
                if start < stretch.stop:
                    pending.appendleft(_Stretch(start, stretch.stop, width))
            meter.tick(swept / span)


class _Half:
    """Every second item: the largest few make the rows, and the others a long list of sums.

    The right half is negated, so that both sides of the join ascend.
    """

    def __init__(self, values: Integers, parity: int, limit: int, meter: Meter) -> None:
        self.items = len(values)
        positions = np.arange(len(values))[parity::2][::-1]
        self.values = values[positions].astype(float)
        rows = _row_items(values[positions].tolist(), limit)
        self.parts = positions[:rows], positions[rows:]
        self.rows, self.sums = (SubsetSums(values[part], limit, meter) for part in self.parts)
        self.sign = -1 if parity else 1
        self.ascending = self.sign * self.sums.sums[:: self.sign]
        padded = np.empty(bucket(len(self.ascending) + 1, 2**15, 8), np.int64)
        padded[: len(self.ascending)] = self.ascending
        padded[len(self.ascending)] = join.END
        with jax.enable_x64(True):
            self.stored = on_cpu(padded)

    def side(self, offset: int, start: int) -> join.Side:
        rows = offset + self.sign * self.rows.sums
        padded = np.zeros((2, 2**_MAX_ROW_ITEMS), np.int64)
        padded[:, : len(rows)] = rows, self.ascending.searchsorted(start - rows)
        return join.Side(padded[0], np.int64(len(rows)), self.stored, padded[1])

    def masks(self, total: int) -> Iterator[Mask]:
        for row in self.rows.sums[among(self.sums.sums, total - self.rows.sums)].tolist():
            for first in self.rows.masks(row):
                for second in self.sums.masks(total - row):
                    mask = np.zeros(self.items, np.bool_)
                    mask[self.parts[0]], mask[self.parts[1]] = first, second
                    yield mask


def _row_items(half: list[int], limit: int) -> int:
    """More rows shorten the list, but each slab has to visit them all."""
    bits = math.ceil(math.log2(length_bound(half, limit)))
    return min(max(bits - 14, 1), max(bits - 23, 9), _MAX_ROW_ITEMS, len(half))


def _stretches(left: _Half, right: _Half, ideal: int) -> list[_Stretch]:
    """The range of left values in pieces, those most likely to hold a match first."""
    top = min(int(left.rows.sums[-1] + left.sums.sums[-1]), 2**60) + 1
    count = len(left.rows.sums) * len(left.sums.sums)
    pieces = min(2 * cores() * (1 + count // _STEPS_A_CALL), 256)
    likely = (ideal + left.values.sum() / 2 - right.values.sum() / 2) / 2
    # Sums lie about normally, so the pieces are short near the middle.
    offsets = np.tan(np.linspace(-np.pi, np.pi, pieces + 1)[1:-1] / 2) * np.linalg.norm(left.values)
    cuts = sorted({0, top, *(min(max(int(likely + offset / 3), 0), top) for offset in offsets)})
    width = 1 + min(top, top * join.SLAB // count // 8)
    stretches = [_Stretch(start, stop, width) for start, stop in itertools.pairwise(cuts)]
    return sorted(stretches, key=lambda stretch: abs(stretch.start + stretch.stop - 2 * likely))
