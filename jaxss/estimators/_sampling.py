"""A count by tossing the tilted coins. It needs no smoothness, only that matches be common."""

import math

import numpy as np

from jaxss._plan.budget import Cost, Meter, TooHardError
from jaxss.estimators._box import Floats
from jaxss.estimators._inversion import Found
from jaxss.estimators._tilt import Tilt
from jaxss.estimators._window import Window

_STANDARD_ERROR = 2e-3
_BATCH = 2**15
_PILOT = 2**11
_FLIP_SECONDS = 6e-8
_STRAY_CHANCE = 1e-9


def sampled(tilt: Tilt, meter: Meter, seed: int) -> Found:
    """Weights are at most 1, so no rare draw can upset the mean or its standard error."""
    coins, rng = _Coins(tilt), np.random.default_rng(seed)
    sizes = tilt.radii(np.ones_like(tilt.x), _STRAY_CHANCE) if tilt.box.sized else (0, 0)
    window = Window(tilt, tilt.radii(tilt.x, _STRAY_CHANCE), sizes)
    if not len(window.sizes):
        raise TooHardError("No toss would match")
    moments, drawn, needed = np.zeros(3), 0, _PILOT
    while drawn < needed:
        meter.charge(Cost(_FLIP_SECONDS * (needed - drawn) * (coins.hazards[-1] + 3)), "")
        for start in range(drawn, needed, _BATCH):
            moments += _moments(window, *coins.toss(rng, min(_BATCH, needed - start)))
        drawn = needed
        mean, square, doubtful = moments / drawn
        if not mean or doubtful > mean * _STANDARD_ERROR / 2:
            raise TooHardError("Too few tosses match for certain")
        variance = square - mean**2 + 10 / drawn
        needed = math.ceil(variance / (mean * _STANDARD_ERROR) ** 2)
        if needed > drawn:
            needed = math.ceil(1.05 * needed)
    return Found(window.log_unit + math.log(mean), "sampling")


class _Coins:
    """A toss skips from one coin that shows its less likely side to the next."""

    def __init__(self, tilt: Tilt) -> None:
        copies = tilt.copies.astype(int)
        likely = tilt.log_odds > 0
        self.hazards = np.cumsum(np.repeat(np.log1p(np.exp(-np.abs(tilt.log_odds))), copies))
        self.size_steps = np.repeat(np.where(likely, -1.0, 1.0), copies)
        self.sum_steps = self.size_steps * np.repeat(tilt.x, copies)
        self.likeliest_sum = float((tilt.copies * tilt.x)[likely].sum()) - tilt.mean_sum
        self.likeliest_size = float(tilt.copies[likely].sum()) - tilt.mean_size

    def toss(self, rng: np.random.Generator, count: int) -> tuple[Floats, Floats]:
        """Sums and sizes, less their means."""
        sums, sizes = np.full(count, self.likeliest_sum), np.full(count, self.likeliest_size)
        live, passed = np.arange(count), np.zeros(count)
        while len(live):
            passed += rng.standard_exponential(len(live))
            going = passed < self.hazards[-1]
            live, coin = live[going], np.searchsorted(self.hazards, passed[going])
            sums[live] += self.sum_steps[coin]
            sizes[live] += self.size_steps[coin]
            passed = self.hazards[coin]
        return sums, sizes


def _moments(window: Window, sums: Floats, sizes: Floats) -> list[float]:
    """The total weight of the matches, that of its square, and what rounding leaves in doubt."""
    tilt = window.tilt
    sizes = sizes * tilt.box.sized
    row = np.minimum(np.searchsorted(window.sizes, sizes - 0.5), len(window.sizes) - 1)
    inward = window.side * (sums - window.edges[row])
    margin = np.minimum(inward, window.widths[row] - inward)
    rounding = 1e-15 * tilt.copies.sum()
    near = (np.abs(window.sizes[row] - sizes) < 0.5) & (margin > -rounding)
    weights = np.exp(-tilt.slope * sums[near] - tilt.bias * sizes[near])
    return [weights.sum(), (weights**2).sum(), weights[margin[near] < rounding].sum()]
