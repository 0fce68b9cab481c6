"""Counts of subsets modulo a prime below 2^31, and the cell that adds an item to them.

A buffer has a row for each count of items, or one row where sizes do not matter. Each row is a
block of zeros, where reads below the sum 0 land, and then a count for each sum. Only the live
window of a row is kept true: whole blocks are written, and what spills over is never used.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxss._cells import forms
from jaxss._cells.buffers import get, put, read, write
from jaxss._cells.driver import Scan, scan_items

ALIGNMENT = 16
"""Blocks start on a cache line."""


class Schedule(NamedTuple):
    """What to do for each item. The windows are those after it, row after row."""

    values: Array
    lows: Array
    stops: Array
    totals: Array
    """The sum of the items before. Counts without sizes are symmetric about half of it, and only
    the lower half is kept."""


@partial(jax.jit, static_argnums=0, donate_argnums=1)
def advance(block: int, buffers: tuple[Array, Array], plan: Array, settings: Array) -> Any:
    """Adds the items `first`..`stop`, both even. From item 0, it starts afresh.

    `plan` is a stacked `Schedule`, and `settings` is `first, stop, prime, rows, stride, sized`.
    """
    kernel = partial(_advance, block)
    return forms.by_platform(forms.native(kernel), kernel, *buffers, plan, settings)


def _advance(
    block: int, state: Array, spare: Array, plan: Array, settings: Array
) -> tuple[Array, Array]:
    first, stop, prime, rows, stride, sized = settings
    schedule, modulus = Schedule(*plan), prime.astype(jnp.uint32)

    def blocks(start: Array, stop: Array) -> Array:
        return lax.div(jnp.maximum(stop - start, 0) + (block - 1), jnp.int32(block))

    def cell(index: Array, source: Array, spare: Array, _: None) -> tuple[Array, None]:
        value, total = get(schedule.values, index), get(schedule.totals, index)

        def add_to_row(row: Array, spare: Array) -> Array:
            low, stop = (
                get(schedule.lows, index * rows + row),
                get(schedule.stops, index * rows + row),
            )
            own = row * stride + block
            fewer = jnp.maximum(row - sized, 0) * stride + block
            shift = jnp.where(row < sized, stride, value)

            def fill(spare: Array, low: Array, stop: Array, mirrored: bool) -> Array:
                def add(step: Array, spare: Array) -> Array:
                    at = low + step * block
                    if mirrored:
                        image = jnp.maximum(total - at - (block - 1), -block)
                        without = read(source, own + image, block)[::-1]
                    else:
                        without = read(source, own + at, block)
                    counts = without + read(source, fewer + jnp.maximum(at - shift, -block), block)
                    return write(spare, own + at, jnp.minimum(counts, counts - modulus))

                return lax.fori_loop(jnp.int32(0), blocks(low, stop), add, spare)

            kept = jnp.where(sized == 1, stop, jnp.minimum((total >> 1) + 1, stop))
            spare = fill(spare, jnp.where(low < kept, low & -ALIGNMENT, low), kept, False)
            return fill(spare, jnp.maximum(low, kept), stop, True)

        return lax.fori_loop(jnp.int32(0), rows, add_to_row, spare), None

    def cleared(buffer: Array) -> Array:
        stale = blocks(jnp.int32(0), jnp.where(first == 0, rows * stride, 0))
        blank = jnp.zeros(block, jnp.uint32)
        return lax.fori_loop(jnp.int32(0), stale, lambda at, b: write(b, at * block, blank), buffer)

    state = cleared(state)
    state = put(state, block, jnp.where(first == 0, 1, get(state, block)))
    scan = scan_items(cell, Scan(first, state, cleared(spare)), lambda scan: scan.items >= stop)
    return scan.state, scan.spare
