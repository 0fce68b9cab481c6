"""`solve` on distributions and sizes that its constants were not fitted to."""

import numpy as np

from bench.families import Instance, planted, uniform
from bench.suites.solver import cases


def triangular(n, rng):
    values = np.ceil(rng.triangular(1, 20_000, 70_000, n)).astype(int).tolist()
    return Instance(values, 7 * sum(values) // 10)


def file_sizes(n, rng):
    """Whole sectors of 512 bytes, to fill a medium of some other size."""
    values = (512 * np.ceil(rng.gamma(0.6, 4_000, n))).astype(int).tolist()
    return Instance(values, sum(values) // 5 | 1)


def price_list(n, rng):
    """Prices that end in 99, and a total to be met as nearly as they allow."""
    values = [100 * value + 99 for value in uniform(rng, 3, 400, n)]
    return Instance(values, sum(values) // 11)


def descending(n, rng):
    values = sorted(np.ceil(rng.exponential(3e8, n)).astype(int).tolist(), reverse=True)
    return Instance(values, 3 * sum(values) // 7)


def cubes(n, rng):
    values = rng.permutation(np.arange(1, n + 1) ** 3).tolist()
    return Instance(values, sum(values) // 2)


def sparse_bell(n, rng):
    values = np.ceil(np.abs(rng.normal(3, 1, n)) * 2**n).astype(int).tolist()
    return Instance(values, 4 * sum(values) // 7)


def recordings(n, rng):
    """The bytes of files of three set lengths, each with a header of its own, to fill a disk."""
    minutes = rng.choice([7, 25, 52], n)
    values = (minutes * 317_520_000 + rng.geometric(1e-4, n)).tolist()
    return Instance(values, 5 * sum(values) // 9)


def payroll(n, rng):
    values = np.ceil(rng.normal(310_000, 60_000, n)).astype(int).tolist()
    return Instance(values, planted(rng, values, 5), "exact", {"size": 5})


def card_payments(n, rng):
    values = np.ceil(rng.weibull(0.8, n) * 6_000).astype(int).tolist()
    return Instance(values, planted(rng, values, 6), "exact", {"fewest": True})


CASES = cases(
    {
        triangular: (70, 30_000),
        file_sizes: (450, 60_000),
        price_list: (170, 7_000),
        descending: (650, 250_000),
        cubes: (90, 4_000),
        sparse_bell: (35, 45),
        recordings: (42, 110),
        payroll: (55, 800),
        card_payments: (120, 5_000),
    }
)
