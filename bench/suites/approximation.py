"""`ops.approximate` beside a trimmed list in NumPy, and fused ASS-NN beside its NumPy recurrence.

The list has the kernel's guarantee, and keeps every state, so it never recomputes one. It runs
twice: as the plain scheme, and with the kernel's shortcuts, which are to try a greedy fill first,
to leave small items to another, and to stop at a sum that is close enough.
"""

import zlib
from functools import partial

import numpy as np

from bench.case import Case

TARGET = 2 * 10**9


def uniform(rng, count, cells):
    """A greedy fill is often good enough."""
    return rng.integers(1, 4 * TARGET // count, count), TARGET


def tenths(rng, count, cells):
    """A greedy fill is not, but many subsets are."""
    return rng.integers(TARGET // 12, TARGET // 10, count), TARGET


def thirds(rng, count, cells):
    """No subset is near the target, as two items fit and three do not."""
    return rng.integers(TARGET // 3 + 1, TARGET * 9 // 20, count), TARGET


def lattice(rng, count, cells):
    """No subset is near the target, and a third of all cells are in use."""
    step = 3 * (TARGET // cells)
    steps = TARGET // step
    values = step * rng.integers(1, steps // 10, count) + rng.integers(0, step // count + 1, count)
    return values, steps * step - 1


def instance(family, count, cells, seed):
    values, target = family(np.random.default_rng(seed), count, cells)
    return values.astype(np.int32), np.int32(target), cells


def compiled_approximate(values, target, cells):
    import jax

    from jaxss import ops

    return jax.jit(partial(ops.approximate, cells=cells))


def our_approximate(given):
    import jax

    return partial(compiled_approximate(*given), *jax.device_put(given[:2]))


def our_solve(given):
    import jaxss

    values, target, cells = given
    return partial(jaxss.solve, values, int(target), mode="at_most", epsilon=1 / cells)


def fill(values, mask, room):
    """Adds what fits to the mask, a run of items at a time. Returns the room that is left."""
    while len(fitting := np.flatnonzero(~mask & (values <= room))):
        sums = np.cumsum(values[fitting])
        count = sums.searchsorted(room, "right")
        mask[fitting[:count]] = True
        room -= sums[count - 1]
    return room


def trimmed_list(values, target, cells, shortcuts):
    width, mask = target // cells + 1, np.zeros(len(values), np.bool_)
    if shortcuts and fill(values, mask, target) < width:
        return mask
    large = np.flatnonzero(values >= (width if shortcuts else 1))
    lists = [np.zeros(1, np.int32)]
    for value in values[large].tolist():
        sums = lists[-1]
        if shortcuts and target - sums[-1] < width:
            break
        sums = np.concatenate([sums, sums[: sums.searchsorted(target - value, "right")] + value])
        sums.sort(kind="stable")
        cell = sums // width
        kept = np.ones(len(sums), np.bool_)
        np.not_equal(cell[:-2], cell[2:], out=kept[1:-1])
        lists.append(sums[kept])
    rest = total = lists[-1][-1]
    mask[:] = False
    for index, sums in zip(large[: len(lists) - 1][::-1].tolist(), lists[-2::-1], strict=True):
        if sums[sums.searchsorted(rest, "right") - 1] != rest:
            mask[index], rest = True, rest - values[index]
    fill(values, mask, target - total)
    return mask


def numpy_approximate(shortcuts, given):
    return partial(trimmed_list, given[0], int(given[1]), given[2], shortcuts)


def close_or_best(given, answer):
    """A total that is not close to the target must be the optimum, so all agree on it."""
    values, target, cells = given
    chosen = list(answer.indices) if hasattr(answer, "indices") else getattr(answer, "mask", answer)
    total = int(values[np.asarray(chosen)].sum(dtype=np.int64))
    assert total <= target
    if hasattr(answer, "indices"):
        assert (answer.bound - total) * cells <= answer.bound
        return None
    return "close" if (int(target) - total) * cells <= target else total


def network_input(count, below, width, seed):
    return np.random.default_rng(seed).integers(1, below, count, np.int32), width


def our_network(given):
    import jax

    from jaxss import rnn

    network = jax.jit(partial(rnn.ass_nn, width=given[1], fused=True))
    return partial(network, jax.device_put(given[0]))


def by_search(row, step, limits):
    return row[row.searchsorted(limits, "right") - 1]


def by_division(row, step, limits):
    """The kernel's own way: the answer is one of two neighbours."""
    below = np.clip(limits // step, 0, len(row) - 2)
    over = row.take(below + 1)
    return np.where(over <= limits, over, row.take(below))


def numpy_network(largest, given):
    values, width = given

    def table():
        places = np.arange(1, width + 1, dtype=np.int32)
        rows = np.zeros((len(values) + 1, width + 1), np.int32)
        rows[:, 0] = -(2**31)
        total, step = 0, 1
        for row, after, value in zip(rows, rows[1:, 1:], values.tolist(), strict=False):
            total += value
            old, step = step, max(1, -(-total // width))
            limits = places * step
            skipped = row[1:] if step == old else largest(row, old, limits)
            np.maximum(skipped, largest(row, old, limits - value) + value, out=after)
        return rows[:, 1:]

    return table


def checksum(given, table):
    return zlib.crc32(np.ascontiguousarray(table))


CASES = [
    *(
        Case(
            f"approximate, {family.__name__}, n = 1,000, epsilon 10^-{power}",
            partial(instance, family, 1_000, 10**power),
            {
                "jaxss": our_approximate,
                "jaxss.solve": our_solve,
                "NumPy list": partial(numpy_approximate, False),
                "with shortcuts": partial(numpy_approximate, True),
            },
            close_or_best,
        )
        for family in (uniform, tenths, thirds, lattice)
        for power in (3, 5)
    ),
    *(
        Case(
            f"ass_nn, n = {count:,}, values below {below:,}, width {width:,}",
            partial(network_input, count, below, width),
            {
                "jaxss": our_network,
                "NumPy search": partial(numpy_network, by_search),
                "NumPy division": partial(numpy_network, by_division),
            },
            checksum,
        )
        for count, below, width in [
            (100, 500, 100),
            (1_000, 10**6, 1_000),
            (1_000, 10**3, 10_000),
            (1_000, 10**6, 10_000),
        ]
    ),
]


def figures():
    """How the worst case grows: time over n x cells, and scratch memory over sqrt(n) x cells."""
    import jax

    from bench.worker import first_and_warm

    for count, cells in [
        (250, 10**4),
        (4_000, 10**4),
        (1_000, 10**4),
        (1_000, 10**5),
        (4_000, 10**5),
        (1_000, 10**6),
    ]:
        given = instance(lattice, count, cells, 0)
        program = compiled_approximate(*given).lower(*given[:2]).compile()
        _, seconds, _ = first_and_warm(partial(program, *jax.device_put(given[:2])))
        scratch = program.memory_analysis().temp_size_in_bytes
        yield {
            "lattice, n": f"{count:,}",
            "cells": f"{cells:,}",
            "ms": 1e3 * seconds,
            "ns / (n x cells)": 1e9 * seconds / (count * cells),
            "scratch MiB": scratch / 2**20,
            "bytes / (sqrt(n) x cells)": scratch / (count**0.5 * cells),
        }
