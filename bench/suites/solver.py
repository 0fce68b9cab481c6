"""`solve`, with default settings, beside every peer on every family."""

from functools import partial

import numpy as np

from bench import peers
from bench.case import Case
from bench.families import FAMILIES, Family, Instance


def ours(instance: Instance) -> peers.Solver:
    import jaxss

    def solve():
        found = jaxss.solve(
            instance.values, instance.target, mode=instance.mode, **instance.options
        )
        assert found.status in ("optimal", "infeasible")
        return found.indices if found.found else None

    return lambda: [solve()]


def listed(peer, instance: Instance) -> peers.Solver:
    solve = peer(instance)
    return lambda: [solve()]


def check(instance: Instance, answer):
    """The distance from the target, and the count of items where that is to be least."""
    if answer[0] is None:
        return None
    chosen = set(map(int, answer[0]))
    distance = instance.target - sum(instance.values[index] for index in chosen)
    assert distance >= 0 if instance.mode == "at_most" else abs(distance) <= instance.tolerance
    assert instance.sizes[0] <= len(chosen) <= instance.sizes[1]
    return [abs(distance), len(chosen) if "fewest" in instance.options else None]


def make(family: Family, size: int, seed: int) -> Instance:
    return family(size, np.random.default_rng([size, seed]))


def cases(families: dict[Family, tuple[int, ...]]) -> list[Case]:
    contenders = {"jaxss": ours} | {n: partial(listed, peer) for n, peer in peers.SOLVERS.items()}
    return [
        Case(
            f"{family.__name__} {size:,}",
            partial(make, family, size),
            contenders,
            check,
            family.__name__,
            cap=10 if 40 < size <= 50 else 2,
        )
        for family, sizes in families.items()
        for size in sizes
    ]


CASES = cases(FAMILIES)
