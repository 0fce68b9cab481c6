"""The saddlepoint estimate: tilt to the target, and expand to second order there."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from jaxss._integers import Mask
from jaxss.estimators._box import Box, Floats, log_total, tightened
from jaxss.estimators._tilt import Tilt, tilted
from jaxss.estimators._window import Complexes, Window

_DEVIATIONS = 9
_STRAY = 3


@dataclass(frozen=True)
class Saddlepoint:
    """Tilts each item's chance until the mean sum is the target, and expands to second order.

    It is O(n), and as accurate in the tails as in the middle, but it takes the distribution of the
    sums to be smooth and does not check that.
    """

    name: ClassVar[str] = "saddlepoint"


def saddlepoint(given: Box) -> float:
    """The log count."""
    box = tightened(given)
    if not isinstance(box, Box):
        return box
    tilt = tilted(box)
    window = _central_window(tilt)
    # In a tight cluster, whole sizes can all put the target far from the mean of a joint tilt.
    centre = window.edges + window.side * window.widths / 2
    near = np.abs(centre) - window.widths / 2 <= _STRAY * tilt.covariance[0, 0] ** 0.5
    if box.sized and len(box.sizes) > 1 and not (near & (window.peaks > 1e-2)).any():
        return log_total([saddlepoint(half) for half in box.split(tilt.mean_size)])
    first, second = _central_masses(window)
    mass = second if first / 2 < second < 2 * first else first
    return window.log_unit + math.log(mass) if mass > 0 else -math.inf


def normal_mass(tilt: Tilt) -> float:
    """What the window would hold if the tosses' sum were normal: a first guess."""
    window = _central_window(tilt)
    return _central_masses(window)[0] if len(window.sizes) else 0


def _central_window(tilt: Tilt) -> Window:
    sums, sizes = _DEVIATIONS * np.sqrt(tilt.covariance.diagonal())
    return Window(tilt, (sums, sums), (sizes, sizes))


def _central_masses(window: Window) -> tuple[float, float]:
    """The window's mass by the normal law, and with the Edgeworth terms of second order."""
    tilt = window.tilt
    (sums, both), (_, sizes) = tilt.covariance
    independent = max(1 - both**2 / (sums * sizes), 1e-2) if tilt.box.sized and sums else 1
    reach = _DEVIATIONS / math.sqrt(independent)
    rows = min(int(reach / (window.omega * math.sqrt(sums) + 1e-9)), window.sum_points // 2)
    columns = min(int(reach / (window.psi * math.sqrt(sizes) + 1e-9)), window.size_points // 2)
    j, m = (axis.ravel() for axis in np.mgrid[: rows + 1, -columns : columns + 1])
    second, third, fourth = cumulant_terms(tilt, window.omega * j, window.psi * m)
    normal = window.terms(j, m) * np.exp(second)
    return normal.real.sum(), (normal * (1 + third + fourth + third**2 / 2)).real.sum()


def cumulant_terms(
    tilt: Tilt, omegas: Floats, psis: Floats, items: slice | Mask = slice(None)
) -> list[Complexes]:
    """The terms of order 2, 3 and 4 in the log of the centred characteristic function."""
    x, chance, variance = tilt.x[items], tilt.chance[items], tilt.variance[items]
    cumulants = variance, variance * (1 - 2 * chance), variance * (1 - 6 * chance * (1 - chance))
    terms = []
    for order, cumulant in enumerate(cumulants, 2):
        term, weighted = np.zeros(len(omegas), np.complex128), cumulant.copy()
        for power in range(order + 1):
            ways = math.comb(order, power)
            term += ways * weighted.sum() * omegas**power * psis ** (order - power)
            weighted *= x
        terms.append(term * 1j**order / math.factorial(order))
    return terms
