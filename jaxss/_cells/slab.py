"""Sets of sums that are never stored, read one slab of values at a time.

A side is every `row + sum` of a short list of rows and a long ascending list of sums. A slab is
small enough to stay in the cache. These kernels are for the host's CPU alone, in 64-bit mode.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxss._cells.buffers import get, put, read, write

END = 2**62
"""`CHUNK` of these follow the last of a list's sums."""
CHUNK = 32
SLAB = 2**12
"""How many values a slab should hold."""
CAPACITY = 4 * SLAB


class Side(NamedTuple):
    rows: Array
    used: ArrayLike
    """How many of the rows are real."""
    sums: Array
    next: Array
    """For each row, the index of its first sum that the sweep has not passed."""
    counts: tuple[Array, Array] | None = None
    """How many subsets make each row, and each sum."""


class Slab(NamedTuple):
    next: Array
    values: Array
    """In no order."""
    counts: Array | None
    length: Array
    """At `CAPACITY` or more, some values were left out."""
    following: Array
    """The least value above the slab."""


def blank(side: Side) -> Slab:
    space, zero = jnp.zeros(CAPACITY + CHUNK, jnp.int64), jnp.int64(0)
    return Slab(side.next, space, None if side.counts is None else space, zero, zero)


def gather(side: Side, slab: Slab, end: Array, passed: Array | None = None) -> Slab:
    """The next values below `end`. Those from `passed` on will come again in the next slab.

    It copies whole chunks and then counts how much of each belongs, so there are few branches.
    """

    def from_row(index: Array, slab: Slab) -> Slab:
        row = get(side.rows, index)

        def copy(state: tuple[Array, Slab]) -> tuple[Array, Slab]:
            at, slab = state
            chunk = row + read(side.sums, at, CHUNK)
            inside = (chunk < end).sum()
            counts = slab.counts
            if side.counts is not None and counts is not None:
                ways = get(side.counts[0], index) * read(side.counts[1], at, CHUNK)
                counts = write(counts, slab.length, ways)
            values = write(slab.values, slab.length, chunk)
            return at + inside, slab._replace(
                values=values, counts=counts, length=slab.length + inside
            )

        def more(state: tuple[Array, Slab]) -> Array:
            return (row + get(side.sums, state[0]) < end) & (state[1].length < CAPACITY)

        first = get(slab.next, index)
        at, slab = lax.while_loop(more, copy, (first, slab))
        following = jnp.minimum(slab.following, row + get(side.sums, at))
        if passed is not None:
            at = lax.while_loop(
                lambda at: (at > first) & (row + get(side.sums, at - 1) >= passed),
                lambda at: at - 1,
                at,
            )
        return slab._replace(next=put(slab.next, index, at), following=following)

    start = slab._replace(length=jnp.int64(0), following=jnp.int64(END))
    return lax.fori_loop(jnp.int64(0), side.used, from_row, start)


def chain(heads: Array, links: Array, at: Array, index: Array, first: ArrayLike = 0) -> tuple[Array, Array]:
    """Puts value `index`, numbered on from `first`, at the head of the chain `at`."""
    links = put(links, index, get(heads, at))
    # The maximum changes nothing. It orders the write after the read, or XLA would copy the heads.
    return put(heads, at, jnp.maximum(first + index.astype(heads.dtype), get(links, index))), links


def next_width(width: Array, load: Array) -> Array:
    """Steers the width of slabs towards a `load` of `SLAB`."""
    return jnp.minimum(width + jnp.where(load < SLAB, width // 4 + 1, -(width // 8)), END // 4)
