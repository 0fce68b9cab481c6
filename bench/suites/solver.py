"""`solve`, with default settings, beside every peer on every family."""

from functools import partial

import numpy as np

from bench import peers
from bench.case import Case
from bench.families import FAMILIES, Family, Instance


def ours(instance: Instance):
    import jaxss

    return partial(
        jaxss.solve, instance.values, instance.target, mode=instance.mode, **instance.options
    )


def theirs(peer, instance: Instance):
    """flsss takes any sum within a tolerance, where the question is for the nearest."""
    solve, narrower = peer(instance), peer is peers.flsss and instance.tolerance
    return lambda: [solve(), narrower]


def check(instance: Instance, answer):
    """The distance from the target, and the count of items where that is to be least."""
    if not isinstance(answer, list):
        assert answer.status == "optimal"
        answer = [answer.indices, False]
    if answer[0] is None:
        return None
    chosen = set(map(int, answer[0]))
    distance = instance.target - sum(instance.values[index] for index in chosen)
    assert distance >= 0 if instance.mode == "at_most" else abs(distance) <= instance.tolerance
    assert instance.sizes[0] <= len(chosen) <= instance.sizes[1]
    fewest = len(chosen) if "fewest" in instance.options else None
    return None if answer[1] else [abs(distance), fewest]


def make(family: Family, size: int, seed: int) -> Instance:
    return family(size, np.random.default_rng([size, seed]))


def cases(families: dict[Family, tuple[int, ...]]) -> list[Case]:
    contenders = {"jaxss": ours} | {n: partial(theirs, peer) for n, peer in peers.SOLVERS.items()}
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
