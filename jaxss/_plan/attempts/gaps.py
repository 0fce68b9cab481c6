"""Settles a search whose cap lies in a gap between the sums, as with values in a few clusters.

The cell behind `epsilon` either comes within 1/cells of the cap or proves its subset the best. So
the wider the gap, the cheaper the proof, however many and however large the values are.
"""

import math
from contextlib import suppress

from jaxss._plan.attempts.core import try_core
from jaxss._plan.attempts.swaps import try_neighbours
from jaxss._plan.exact import ADVICE
from jaxss._plan.search import Search
from jaxss._plan.trimming import Trimming
from jaxss._plan.trimming.listed import Overgrown

_CELLS_IN_THE_GAP = 8
_LARGEST_BET = 0.3


def try_gap(search: Search, core: int, seconds: float) -> None:
    """Sounds the gap with a `core` of so many items, then works for about the estimated `seconds`.

    The search is normalised, and its values ascend.
    """
    # The floor may be too high for any subset, and then tells nothing of the gap below the cap.
    below = Search(search.values, 0, search.cap, search.meter, None, search.offer, search.prove)

    def close_in(bet: float) -> None:
        while not below.done and not search.done:
            gap = below.cap - below.floor + 1
            trimming = Trimming(below, _CELLS_IN_THE_GAP * below.cap // gap, bet)
            if not search.meter.allows(trimming.cost):
                return
            trimming.run(ADVICE)
            if not below.done and below.mask is not None:
                # The cap may lie inside a cluster of sums, which only this subset has reached.
                try_neighbours(below, below.mask, core)

    try_core(below, core)
    # Clusters fill few of the cells. Without them, the list is too long after a few items.
    with suppress(Overgrown):
        close_in(min(seconds, _LARGEST_BET))
    with search.meter.within(seconds):
        close_in(math.inf)
