"""Seeded families of instances."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Instance:
    values: list[int]
    target: int
    mode: str = "at_most"
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def tolerance(self) -> int:
        return self.options.get("tolerance", 0)

    @property
    def sizes(self) -> tuple[int, int]:
        size = self.options.get("size", (0, len(self.values)))
        return size if isinstance(size, tuple) else (size, size)


Family = Callable[[int, np.random.Generator], Instance]


def uniform(rng: np.random.Generator, low: int, high: int, n: int) -> list[int]:
    """Uniform in low..high, at any width."""
    if high < 2**63:
        return rng.integers(low, high, n, endpoint=True).tolist()
    width = high.bit_length() // 8 + 8
    return [low + int.from_bytes(rng.bytes(width)) % (high - low + 1) for _ in range(n)]


def planted(rng: np.random.Generator, values: list[int], size: int) -> int:
    return sum(values[index] for index in rng.choice(len(values), size, replace=False))


def cents(rng: np.random.Generator, n: int) -> list[int]:
    """Log-normal amounts around 220.00, about one in ten of them a credit."""
    amounts = np.ceil(rng.lognormal(10, 1, n)) * np.where(rng.random(n) < 0.1, -1, 1)
    return amounts.astype(int).tolist()


def pthree(n, rng):
    return Instance(uniform(rng, 1, 10**3, n), 250 * n)


def psix(n, rng):
    return Instance(uniform(rng, 1, 10**6, n), 250_000 * n)


def evenodd(n, rng):
    return Instance([2 * value for value in uniform(rng, 1, 500, n)], 2 * 125 * n + 1)


def avis(n, rng):
    base = n * (n + 1)
    return Instance([base + j for j in range(1, n + 1)], base * ((n - 1) // 2) + n * (n - 1) // 2)


def todd(n, rng):
    k = n.bit_length() - 1
    values = [2 ** (k + n + 1) + 2 ** (k + j) + 1 for j in range(1, n + 1)]
    return Instance(values, sum(values) // 2)


def sparse_planted(n, rng):
    values = uniform(rng, 1, 2**n, n)
    return Instance(values, planted(rng, values, n // 2), "exact")


def sparse_half(n, rng):
    values = uniform(rng, 1, 2**n, n)
    return Instance(values, sum(values) // 2)


def sparse_no_hit(n, rng):
    values = uniform(rng, 1, 2 ** min(n + 6, 60), n)
    return Instance(values, sum(values) // 2)


def sparse_third(n, rng):
    values = uniform(rng, 2 ** (n + 1), 2 ** (n + 3), n)
    return Instance(values, sum(values) // 3)


def wide_128(n, rng):
    values = uniform(rng, 1, 2**128, n)
    return Instance(values, sum(values) // 2)


def invoices(n, rng):
    values = cents(rng, n)
    return Instance(values, planted(rng, values, rng.integers(2, 9)), "exact")


def invoices_size(n, rng):
    values, size = cents(rng, n), int(rng.integers(2, 9))
    return Instance(values, planted(rng, values, size), "exact", {"size": size})


def invoices_fewest(n, rng):
    instance = invoices(n, rng)
    return Instance(instance.values, instance.target, "exact", {"fewest": True})


def invoices_tolerance(n, rng):
    values = cents(rng, n)
    return Instance(values, planted(rng, values, 3) + 2, "exact", {"size": (1, 3), "tolerance": 5})


def ascending(n, rng):
    values = sorted(uniform(rng, 1, 10**6, n))
    return Instance(values, sum(values) // 3)


def heavy_tail(n, rng):
    values = np.ceil(1000 * rng.pareto(1.1, n)).astype(int).tolist()
    return Instance(values, sum(values) // 3)


def signed(n, rng):
    return Instance(uniform(rng, -(10**6), 10**6, n), 12_345 * n, "exact")


def forty_bits(n, rng):
    values = uniform(rng, 1, 2**40, n)
    return Instance(values, sum(values) // 3)


def with_size(n, rng):
    values = uniform(rng, 1, 10**6, n)
    return Instance(values, planted(rng, values, n // 4), "exact", {"size": n // 4})


def few_with_cents(n, rng):
    values = [100 * value for value in uniform(rng, 1, 10**4, n)]
    for index in rng.choice(n, 3, replace=False):
        values[index] += int(rng.integers(1, 25))
    return Instance(values, sum(values) // 300 * 100 + 99)


def narrow_band(n, rng):
    return Instance(uniform(rng, 10**7, 10**7 + 10**6 // n, n), 10**7 * (n // 3) + 7 * 10**6)


def two_clusters(n, rng):
    """Large values of two kinds, whose sums leave gaps."""
    values = (rng.choice([4 * 10**11, 946_200_000_000], n) + uniform(rng, 0, 10**6, n)).tolist()
    return Instance(values, 2 * sum(values) // 5 + 10**9)


def repeats(n, rng):
    values = rng.choice(uniform(rng, 10**6, 10**7, 3), n).tolist()
    return Instance(values, sum(values) // 3)


def near_zero(n, rng):
    return Instance(uniform(rng, 10**11, 10**12, n), 5 * 10**11)


def near_total(n, rng):
    values = uniform(rng, 10**11, 10**12, n)
    return Instance(values, sum(values) - 5 * 10**11)


def small_values(n, rng):
    values = [*rng.choice([60, 90, 150], n - 2).tolist(), 7, 11]
    return Instance(values, sum(values) // 60 * 30 + 29)


FAMILIES: dict[Family, tuple[int, ...]] = {
    pthree: (100, 1_000, 10_000, 100_000, 1_000_000),
    psix: (100, 1_000, 10_000, 100_000, 1_000_000),
    evenodd: (100, 1_000, 10_000, 100_000),
    avis: (10, 100, 1_000, 10_000),
    todd: (10, 30, 50),
    sparse_planted: (30, 40, 50, 60),
    sparse_half: (30, 40, 50, 60),
    sparse_no_hit: (44, 50),
    sparse_third: (33, 43),
    wide_128: (28, 40),
    invoices: (30, 300, 2_000),
    invoices_size: (30, 300, 2_000),
    invoices_fewest: (30, 300, 2_000),
    invoices_tolerance: (300, 2_000),
    ascending: (10_000,),
    heavy_tail: (10_000,),
    signed: (10_000,),
    forty_bits: (100, 10_000),
    with_size: (100, 10_000),
    few_with_cents: (100, 10_000),
    narrow_band: (100, 10_000),
    two_clusters: (40, 150),
    repeats: (1_000,),
    near_zero: (100,),
    near_total: (100,),
    small_values: (100_000,),
}
