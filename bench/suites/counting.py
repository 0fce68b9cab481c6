"""Exact counts, beside FLINT's product tree and gmpy2's packed shift-add.

Both peers get the savings that cost them little: ascending values, nothing kept above the target,
and for gmpy2, slots no wider than a bound on the counts and no sums that can no longer reach it.
"""

import math
import operator
import os
from functools import partial

import numpy as np

from bench.case import Case
from bench.families import Instance, cents, planted, uniform


def dense(count, share, seed):
    values = uniform(np.random.default_rng([count, seed]), 1, 1000, count)
    return Instance(values, int(share * sum(values)), "exact")


def sparse(count, mode, seed):
    rng = np.random.default_rng([count, seed])
    values = uniform(rng, 1, 2**count, count)
    return Instance(values, planted(rng, values, count // 2), mode)


def invoices(count, size, seed):
    rng = np.random.default_rng([count, seed])
    values = cents(rng, count)
    return Instance(values, planted(rng, values, size), "exact", {"size": size})


def our_count(instance):
    import jaxss

    return partial(
        jaxss.count, instance.values, instance.target, mode=instance.mode, **instance.options
    )


def our_inclusion(instance):
    import jaxss

    options = {"mode": instance.mode, **instance.options}
    return partial(jaxss.inclusion, instance.values, instance.target, **options)


def flint_product_tree(instance):
    import flint

    flint.ctx.threads = os.cpu_count()
    values, target = instance.values, instance.target

    def product(values):
        if len(values) == 1:
            return flint.fmpz_poly([1]).left_shift(values[0]) + 1
        return product(values[::2]).mul_low(product(values[1::2]), target + 1)

    def count():
        # Only one coefficient of the last product is wanted, and that is a dot product.
        ascending = sorted(values)
        left, right = (product(ascending[parity::2]).coeffs() for parity in (0, 1))
        first = max(target + 1 - len(right), 0)
        return int(sum(map(operator.mul, left[first:], right[target - first :: -1])))

    return count


def gmpy2_shift_add(instance):
    from gmpy2 import f_mod_2exp, mpz

    values, target = instance.values, instance.target

    def count():
        tilts = np.geomspace(1, len(values), 16)
        logs = tilts + np.log1p(np.exp(-np.outer(tilts, values) / target)).sum(axis=1)
        slot = min(math.ceil(logs.min() / math.log(2)), len(values)) + 1
        counts, lowest, rest = mpz(1), 0, sum(values)
        for value in sorted(values):
            counts += counts << value * slot
            rest -= value
            if counts.bit_length() > (target + 1 - lowest) * slot:
                counts = f_mod_2exp(counts, (target + 1 - lowest) * slot)
            if (dead := target - rest - lowest) > 0:
                counts, lowest = counts >> dead * slot, lowest + dead
        return int(counts)

    return count


def numpy_halves(instance):
    def sums(values):
        found = np.zeros(1, np.int64)
        for value in values:
            found = np.append(found, found + value)
            found.sort(kind="stable")
        return found

    def count():
        left, right = (sums(instance.values[parity::2]) for parity in (0, 1))
        rests = instance.target - left[::-1]
        matches = right.searchsorted(rests, "right").sum()
        return int(matches - (instance.mode == "exact" and right.searchsorted(rests).sum()))

    return count


def numpy_rows(instance):
    """A NumPy row of counts for each size, with the least value taken off each."""
    size, least = instance.options["size"], min(instance.values)
    values, target = [v - least for v in instance.values], instance.target - size * least

    def count():
        table = np.zeros((size + 1, target + 1), np.uint64)
        table[0, 0] = 1
        for value in sorted(value for value in values if value <= target):
            for row in range(size, 0, -1):
                stop = min(row * value, target) + 1
                table[row, value:stop] += table[row - 1, : stop - value]
        return int(table[size, target])

    return count


def check(instance, answer):
    """Over the items of all matches, the values add up to the count times the target."""
    if isinstance(answer, list):
        if instance.mode != "exact":
            return None
        answer, rest = divmod(sum(map(operator.mul, answer, instance.values)), instance.target)
        assert not rest
    return answer % (2**31 - 1 + 2**40)


OURS = {"jaxss count": our_count, "jaxss inclusion": our_inclusion}
BIG_NUMBERS = {"FLINT": flint_product_tree, "gmpy2": gmpy2_shift_add}

CASES = [
    *(
        Case(
            f"dense {count:,}, {name}",
            partial(dense, count, share),
            OURS | BIG_NUMBERS,
            check,
            cap=4,
        )
        for count in (100, 300, 1000)
        for name, share in (("half", 0.5), ("tenth", 0.1))
    ),
    *(
        Case(
            f"sparse {count}, {mode}",
            partial(sparse, count, mode),
            {"jaxss count": our_count, "NumPy halves": numpy_halves},
            check,
        )
        for count, mode in ((44, "exact"), (44, "at_most"), (50, "exact"))
    ),
    *(
        Case(
            f"invoices {count:,}, size {size}",
            partial(invoices, count, size),
            OURS | {"NumPy rows": numpy_rows},
            check,
        )
        for count, size in ((300, 3), (300, 6), (2000, 4))
    ),
]
