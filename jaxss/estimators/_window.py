"""The weighted box near the mean of the tosses, and its Fourier transform.

The tosses' characteristic function, summed against this transform over a grid of frequencies, gives
the expectation in `_tilt`. The grid treats sums and sizes as periodic, so it is exact but for the
chance of straying beyond the window's radii.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxss.estimators._box import Floats, scaled
from jaxss.estimators._tilt import Tilt

Complexes = NDArray[np.complex128]
Indices = NDArray[np.int64]
Radii = tuple[float, float]

_POINTS_AT_ONCE = 2**12
_NARROWEST = 10**100


class Window:
    """For each size, the matching sums, within (below, above) of the mean sum and mean size.

    Point (j, m) of the grid has frequency j x `omega` in the sum and m x `psi` in the size. Only
    j >= 0 is used, as the rest is its mirror image.
    """

    def __init__(self, tilt: Tilt, sum_radii: Radii, size_radii: Radii) -> None:
        self.tilt, box, scale = tilt, tilt.box, tilt.scale
        first = math.floor(Fraction(tilt.mean_sum - sum_radii[0]) * scale)
        last = math.ceil(Fraction(tilt.mean_sum + sum_radii[1]) * scale)
        self.sum_points = _grid_length(last - first + 1)
        self.size_points, sizes = 1, np.zeros(1, object)
        if box.sized:
            fewest = math.floor(tilt.mean_size - size_radii[0])
            most = math.ceil(tilt.mean_size + size_radii[1])
            self.size_points = (most - fewest + 1) | 1
            sizes = np.arange(max(fewest, box.sizes.start), min(most + 1, box.sizes.stop))
            sizes = sizes.astype(object)
        lows = np.maximum(-((sizes * tilt.origin - box.low) // tilt.divisor), first)
        highs = np.minimum((box.high - sizes * tilt.origin) // tilt.divisor, last)
        sizes, lows, highs = (column[lows <= highs] for column in (sizes, lows, highs))
        self.period = self.sum_points / scale
        self.omega, self.psi = 2 * math.pi / self.period, 2 * math.pi / self.size_points
        # A width too small for a float is scaled up, and the result down.
        lift = max(scale // (_NARROWEST * max(highs - lows + 1, default=1)), 1)
        self.log_unit = tilt.log_bound - math.log(lift)
        """The log count for a mass of 1."""
        self.widths = scaled((highs - lows + 1) * lift, scale)
        self.sizes = sizes.astype(float) - (tilt.mean_size if box.sized else 0)
        self.side = 1 if tilt.slope >= 0 else -1
        self.edges = scaled(2 * (lows if self.side > 0 else highs) - self.side, 2 * scale)
        self.edges -= tilt.mean_sum
        """The heavier end of each size's range, half a step out."""
        inside = self.edges + self.side * tilt.step / 2
        self.peaks = np.exp(np.minimum(-tilt.slope * inside - tilt.bias * self.sizes, 100))
        """The weight of the sum at that end."""

    @classmethod
    def holding(cls, tilt: Tilt, chance: float) -> "Window":
        """Wide enough that the tosses stray beyond each side with no more than this chance."""
        sizes = tilt.radii(np.ones_like(tilt.x), chance) if tilt.box.sized else (0, 0)
        return cls(tilt, tilt.radii(tilt.x, chance), sizes)

    def transform(self, omegas: Floats) -> Complexes:
        """The weights times the step and exp(-i omega sum), added up for each size."""
        rate = (abs(self.tilt.slope) + 1j * self.side * omegas)[:, None]
        step = self.tilt.step
        series = self.widths * _mean_decay(rate * self.widths) / _mean_decay(rate * step)
        phase = np.multiply.outer(omegas, self.edges + self.side * step / 2)
        return self.peaks * series * np.exp(-1j * phase)

    def terms(self, j: Indices, m: Indices) -> Complexes:
        """What the characteristic function is to be multiplied by at these points."""
        terms = np.empty(len(j), np.complex128)
        for start in range(0, len(j), _POINTS_AT_ONCE):
            part = slice(start, start + _POINTS_AT_ONCE)
            rows, row = np.unique(j[part], return_inverse=True)
            columns, column = np.unique(m[part], return_inverse=True)
            turns = np.exp(-1j * np.multiply.outer(self.sizes, self.psi * columns))
            terms[part] = (self.transform(self.omega * rows) @ turns)[row, column]
        return terms * self.shares(j)

    def shares(self, j: Indices) -> Floats:
        return np.where(j == 0, 1, 2) / (self.period * self.size_points)


def _grid_length(points: int) -> int:
    """Odd, quick for an FFT, and a multiple of as many threes as can be."""
    threes = 3 ** max(int(math.log(points, 3)) - 3, 0)
    return next(f * threes for f in (27, 35, 45, 49, 63, 75, 81, 105) if f * threes >= points)


def _mean_decay(rate: NDArray[Any]) -> Complexes:
    """The mean of exp(-rate t) over t in 0..1."""
    rate = np.where(np.abs(rate) < 1e-100, 1e-100, rate)
    return -np.expm1(-rate) / rate
