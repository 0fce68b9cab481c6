"""The order in which a search is attacked: bounds, then cheap attempts, then an exact engine.

Attempts grow until they have cost a fair share of the exact engine's estimate. So an instance with
an easy hit never pays for a proof, and one that needs a proof pays little extra.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from itertools import count

from jaxss._plan import branch, reduce, residues
from jaxss._plan.budget import TooHardError
from jaxss._plan.core import try_core
from jaxss._plan.exact import ExactPlan
from jaxss._plan.search import Search
from jaxss._plan.sized import SizedPlan, of_size, open_sizes, sizes_in_reach
from jaxss._plan.swaps import try_swaps

_FIRST_CORE = 14
_LARGEST_CORE = 54
_ATTEMPTS_SHARE = 0.2
_MAX_ATTEMPTS_SECONDS = 3.0
_FEW_SIZES = 3


def settle(search: Search, sizes: range) -> None:
    """Finds the best subset with a count of items in `sizes`, and proves that it is the best."""
    if search.done:
        return
    if len(sizes) > len(search.values):
        _any_size(search)
    else:
        _some_sizes(reduce.ascending(search), sizes)


def settle_fewest(search: Search, sizes: range) -> None:
    """Finds a subset with the least count in `sizes`, for a search whose floor is its cap."""
    search = reduce.ascending(search)
    for size in sizes_in_reach(search, sizes):
        if not search.done:
            _some_sizes(search.part(search.values, lambda mask: mask), range(size, size + 1))


def _any_size(search: Search) -> None:
    if (search := reduce.normalised(search)).done:
        return
    if len(search.values) <= _FIRST_CORE:
        return ExactPlan(search).run()
    if _attempt(search, "core", try_core, _FIRST_CORE):
        return
    multiples = residues.best_residue(search)
    if multiples and not search.done and not (multiples := reduce.normalised(multiples)).done:
        try_core(multiples, _FIRST_CORE)
    search.meter.method = "residues"
    if search.done or (search := reduce.ascending(reduce.normalised(search))).done:
        return
    search.meter.method = "bounds"
    sizes = open_sizes(search, range(len(search.values) + 1))
    if search.done:
        return
    if len(sizes) <= _FEW_SIZES:
        return _each_size(search, sizes)

    def attempt(effort: int, seed: int) -> None:
        _attempt(search, "core", try_core, effort, seed)
        if multiples and not search.done and not multiples.done:
            try_core(multiples, effort, seed)
        if not search.done and search.values[0] * 8 > search.values[-1]:
            _try_size(search, sizes[seed % _FEW_SIZES], effort, seed)

    _escalate(search, None, attempt, lambda: ExactPlan(search))


def _some_sizes(search: Search, allowed: range) -> None:
    sizes = open_sizes(search, allowed)
    if len(sizes) > _FEW_SIZES:
        for size in sizes[:_FEW_SIZES]:
            _try_size(search, size, _FIRST_CORE)
        if not search.done and allowed.stop > 2 * _FEW_SIZES:
            _relaxed(search, allowed)
    if not search.done:
        _each_size(search, sizes)


def _relaxed(search: Search, allowed: range) -> None:
    """Ignores the size, which gives a bound, and often a subset of an allowed size as well."""
    free = Search(search.values, search.floor, search.cap, search.meter, on_proof=search.prove)
    free.on_offer = lambda mask: search.offer(mask) if int(mask.sum()) in allowed else None
    with suppress(TooHardError), search.meter.within(_MAX_ATTEMPTS_SECONDS):
        _any_size(free)


def _each_size(search: Search, sizes: list[int]) -> None:
    """A size that is over budget is only fatal if no other size reaches the cap."""
    refusals = []
    for size in sizes:
        part, count = of_size(search, size)
        try:
            _one_size(part, count)
        except TooHardError as refusal:
            refusals.append(refusal)
        if search.done:
            return
        if len(refusals) > _FEW_SIZES:
            break
    if refusals:
        raise refusals[0]
    search.finish()


def _one_size(search: Search, size: int) -> None:
    def attempt(effort: int, seed: int) -> None:
        _attempt(search, "swaps", try_swaps, size, effort, seed)

    if not search.done:
        attempt(_FIRST_CORE, 0)
    if not search.done:
        residues.best_residue(search)
        open_sizes(search, range(size, size + 1))
    if not search.done:
        _escalate(search, size, attempt, lambda: SizedPlan(search, size))


def _try_size(search: Search, size: int, effort: int, seed: int = 0) -> None:
    if not search.done and not (found := of_size(search, size))[0].done:
        _attempt(found[0], "swaps", try_swaps, found[1], effort, seed)


def _escalate(
    search: Search,
    size: int | None,
    attempt: Callable[[int, int], None],
    plan: Callable[[], ExactPlan | SizedPlan],
) -> None:
    """Makes ever larger attempts while they are worth it, and then runs the exact plan."""
    meter = search.meter
    if len(search.values) < 200 and _attempt(
        search, "branch", branch.try_branching, 2 * len(search.values), size
    ):
        return
    floor, exact = search.floor, plan()
    # With a time limit and no engine that fits, there is nothing better to do than to go on trying.
    endless = meter.deadline < meter.work == math.inf and not meter.allows(exact.cost)
    allowance = min(_ATTEMPTS_SHARE * exact.cost.seconds, _MAX_ATTEMPTS_SECONDS - meter.attempted)
    for round_ in count():
        effort = min(_FIRST_CORE + 4 * (round_ + 1), _LARGEST_CORE)
        seconds = _attempt_seconds(effort)
        if (allowance := allowance - seconds) < 0 and not endless:
            break
        meter.attempted += seconds
        attempt(effort, round_)
        if not search.done and round_ % 3 == 2:
            _attempt(search, "branch", branch.try_branching, seconds / branch.SECONDS_A_NODE, size)
        if search.done:
            return
    (exact if search.floor == floor else plan()).run()


def _attempt_seconds(effort: int) -> float:
    return 2e-4 + min(7e-8 * 2 ** (effort / 2), 5e-3 + 6e-9 * 2 ** (effort / 2))


def _attempt(search: Search, name: str, step: Callable[..., None], *args: object) -> bool:
    step(search, *args)
    search.meter.method = name
    if not search.done:
        search.meter.tick()
    return search.done
