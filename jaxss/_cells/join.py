"""The inner loop of meet-in-the-middle: a hash join of two sets of sums that are never stored.

Each side is every `row + sum` of a short list of rows and a long ascending list of sums. The sides
are swept together in slabs of values, each small enough for its hash table to stay in the cache.
This kernel is for the host's CPU alone, and needs 64-bit mode.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxss._cells import forms
from jaxss._cells.buffers import get, put

END = 2**62
"""Follows the last of a list's sums."""
MAX_MATCHES = 256
SLAB = 2**13
"""How many sums a slab should hold."""

_SLOT_BITS = 16
_FULL = 2 ** (_SLOT_BITS - 1)
_GOLDEN = 0x9E3779B97F4A7C15 - 2**64

_Probe = tuple[Array, Array, Array, Array]


class Side(NamedTuple):
    rows: Array
    used: ArrayLike
    """How many of the rows are real."""
    sums: Array
    next: Array
    """For each row, the index of its first sum that the sweep has not passed."""


class Sweep(NamedTuple):
    start: Array
    """Every left value below this has met its matches."""
    width: Array
    steps: Array
    found: Array
    """Above `MAX_MATCHES`, some matches were lost."""
    matches: Array
    """Left value, right value, left value, ..."""
    crowded: Array
    """The slab at `start` did not fit in the table."""


@jax.jit
def join(left: Side, right: Side, settings: Array) -> Sweep:
    """Finds the values `x` on the left and `y` on the right with `0 <= y - x <= gap`.

    `settings` is `start, stop, width, gap, quota`. It sweeps `x` from `start` towards `stop`, the
    first slab `width` wide, and leaves early after `quota` steps or once it has enough matches.
    """
    return forms.native(_join)(left, right, settings)


def _join(left: Side, right: Side, settings: Array) -> Sweep:
    start, stop, width, gap, quota = (settings[index] for index in range(5))
    # Keys are cells several gaps wide, so the range of a right value mostly lies in one cell.
    shift = jnp.where(gap == 0, 0, jnp.minimum(67 - lax.clz(gap), 62))

    def slot(cell: Array) -> Array:
        return lax.shift_right_logical(cell * _GOLDEN, jnp.int64(64 - _SLOT_BITS))

    def slab(carry: tuple[Sweep, Array, Array, Array]) -> tuple[Sweep, Array, Array, Array]:
        # Slabs ascend, so an entry below this slab's start marks a free slot: nothing is cleared.
        sweep, table, left_next, right_next = carry
        end = sweep.start + jnp.minimum(sweep.width, stop - sweep.start)

        def insert(x: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            table, stored = state
            free = lax.while_loop(
                lambda at: (get(table, at) >= sweep.start) & (get(table, at) != x),
                lambda at: at + 1,
                slot(x >> shift),
            )
            return put(table, free, x), stored + 1

        left_next, following, (table, stored) = _visit(
            left, left_next, end, end, insert, (table, jnp.int64(0)), lambda s: s[1] < _FULL
        )
        crowded = stored >= _FULL

        def look_up(y: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            found, matches, steps = state

            def compare(probe: _Probe) -> _Probe:
                cell, at, found, matches = probe
                x = get(table, at)
                live = x >= sweep.start
                hit = live & (x >> shift == cell) & (x <= y) & (y - x <= gap)
                matches = put(put(matches, 2 * found, x), 2 * found + 1, y)
                at = jnp.where(live, at + 1, slot(cell + 1))
                return jnp.where(live, cell, cell + 1), at, found + hit, matches

            def more(probe: _Probe) -> Array:
                cell, at, found, _ = probe
                rest = (cell < y >> shift) | (get(table, at) >= sweep.start)
                return rest & (found <= MAX_MATCHES)

            first = (y - gap) >> shift
            *_, found, matches = lax.while_loop(more, compare, (first, slot(first), found, matches))
            return found, matches, steps + 1

        right_next, _, (found, matches, steps) = _visit(
            right,
            right_next,
            end,
            end + gap,
            look_up,
            (sweep.found, sweep.matches, sweep.steps + stored + left.used),
            lambda state: ~crowded & (state[0] <= MAX_MATCHES),
        )
        growth = jnp.where(stored < SLAB, sweep.width // 4 + 1, -(sweep.width // 8))
        width = jnp.minimum(sweep.width + growth, END // 4)
        start = jnp.where(crowded, sweep.start, jnp.maximum(end, following))
        return Sweep(start, width, steps, found, matches, crowded), table, left_next, right_next

    def unfinished(carry: tuple[Sweep, Array, Array, Array]) -> Array:
        sweep = carry[0]
        room = sweep.found <= MAX_MATCHES // 4
        return (sweep.start < stop) & (sweep.steps < quota) & room & ~sweep.crowded

    zero = jnp.int64(0)
    sweep = Sweep(start, width, zero, zero, jnp.zeros(2 * MAX_MATCHES + 2, jnp.int64), zero > 0)
    table = jnp.full(2**_SLOT_BITS + _FULL + 1, -END, jnp.int64)
    return lax.while_loop(unfinished, slab, (sweep, table, left.next, right.next))[0]


def _visit(
    side: Side,
    next_sums: Array,
    passed: Array,
    end: Array,
    action: Callable[[Array, Any], Any],
    state: Any,
    goes_on: Callable[[Any], Array],
) -> tuple[Array, Array, Any]:
    """Folds `action` over the values below `end`, and moves each row on to `passed`.

    Also returns the least value that was not visited.
    """

    def visit_row(index: Array, carry: tuple[Array, Array, Any]) -> tuple[Array, Array, Any]:
        next_sums, following, state = carry
        row, first = get(side.rows, index), get(next_sums, index)

        def step(walk: tuple[Array, Array, Any]) -> tuple[Array, Array, Any]:
            at, resume, state = walk
            value = row + get(side.sums, at)
            return at + 1, resume + (value < passed), action(value, state)

        def more(walk: tuple[Array, Array, Any]) -> Array:
            return (row + get(side.sums, walk[0]) < end) & goes_on(walk[2])

        at, resume, state = lax.while_loop(more, step, (first, first, state))
        return (
            put(next_sums, index, resume),
            jnp.minimum(following, row + get(side.sums, at)),
            state,
        )

    return lax.fori_loop(jnp.int64(0), side.used, visit_row, (next_sums, jnp.int64(END), state))
