"""The total weight of the subsets with each sum, and the ways back through that table.

Going back, a subset with the sum s holds item i with a chance that is the item's *share* in the
weight of s just after it. Following one such path draws a sample. Following all of them at once, as
a flow of probability from the target, gives each item's chance of being held.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxss._cells.buffers import get, put, read, write, zeros
from jaxss._cells.driver import Scan, scan_items, walk_back
from jaxss._cells.segments import Blocks, Segments, restored, shelves, stored
from jaxss._cells.weights import Weight

_BLOCK_CELLS = 256


class Items(NamedTuple):
    """After each item, only the sums in `low`..`high` lie on the way to a target."""

    values: Array
    weights: Weight
    low: Array
    high: Array


@dataclass(frozen=True)
class Weighted:
    """The shapes for `segments` of items, and sums up to `capacity`."""

    segments: Segments
    capacity: int
    serial: bool = True

    @property
    def blocks(self) -> Blocks:
        return Blocks.of(self.capacity + 1, _BLOCK_CELLS if self.serial else None)

    def totals(self, values: Array, weights: Weight, targets: Array) -> Weight:
        """The weight of each target."""
        items = self._items(values, weights, targets)

        @jax.checkpoint
        def forth(segment: Array, state: Weight) -> Weight:
            return self._advance(self._part(items, segment), state)[0]

        return self._at(_loop(self.segments.number, forth, self._begin(items)), targets)

    def chances(self, values: Array, weights: Weight, target: Array) -> tuple[Weight, Array]:
        """The weight of the target, and the part of it in the subsets that hold each item."""
        items = self._items(values, weights, target[None])

        def visit(part: Items, shares: Array, flow: Array) -> tuple[Array, Array]:
            scan = Scan(jnp.int32(0), flow, flow, zeros(flow, len(part.values), jnp.float32))
            scan = scan_items(self._flow_back(part, shares), scan, len(part.values))
            return scan.state, scan.extra

        blank = zeros(items.low, self.blocks.stride, jnp.float32)
        return self._there_and_back(items, target, visit, put(blank, target, jnp.float32(1)))

    def change_in_chances(
        self, values: Array, weights: Weight, target: Array, direction: Array
    ) -> tuple[Weight, Array]:
        """The weight of the target, and the derivative of `chances` as the logits move."""

        def chances(mantissas: Array) -> tuple[Array, Weight]:
            return self.chances(values, Weight(mantissas, weights.exponent), target)[::-1]

        moved = weights.mantissa * direction
        _, change, total = jax.jvp(chances, [weights.mantissa], [moved], has_aux=True)
        return total, change

    def draws(
        self, values: Array, weights: Weight, targets: Array, noise: Array
    ) -> tuple[Weight, Array]:
        """For each target, its weight and a subset. `noise[i]` is uniform, for the item i."""

        def visit(part: Items, shares: Array, walk: tuple[Array, Array]) -> tuple[Any, Array]:
            def draw(total: Array, noise: Array) -> tuple[Array, Array]:
                def takes(index: Array, rest: Array) -> Array:
                    return get(noise, index) < get(shares, index * self.blocks.cells + rest)

                return walk_back(takes, part.values, total, len(part.values))

            totals, segment = walk
            totals, masks = jax.vmap(draw, (0, 1), (0, 1))(
                totals, self.segments.part(noise, segment)
            )
            return (totals, segment - 1), masks

        items = self._items(values, weights, targets)
        start = targets + zeros(items.low), jnp.int32(self.segments.number - 1)
        return self._there_and_back(items, targets, visit, start)

    def _items(self, values: Array, weights: Weight, targets: Array) -> Items:
        if self.blocks.number == 1:
            return Items(values, weights, *[zeros(values + weights.exponent, len(values))] * 2)
        least, most = lax.fori_loop(
            jnp.int32(0),
            jnp.int32(len(targets)),
            lambda at, ends: (
                jnp.minimum(ends[0], get(targets, at)),
                jnp.maximum(ends[1], get(targets, at)),
            ),
            (targets[0], targets[0]),
        )

        def lowered(rest: Array, value: Array) -> tuple[Array, Array]:
            return jnp.maximum(rest - value, 0), rest

        room, before = lax.scan(lowered, most, values)
        low = lax.scan(lowered, least, values, reverse=True)[1]
        return Items(values, weights, low, most - jnp.append(before[1:], room))

    def _part(self, items: Items, segment: Array) -> Items:
        return jax.tree.map(lambda array: self.segments.part(array, segment), items)

    def _begin(self, items: Items) -> Weight:
        """Only the empty subset. The padding lies below the sum 0."""
        # Behind a barrier, or XLA would work the row out while compiling, and store it.
        zero = lax.optimization_barrier(zeros(items.low) + self.blocks.padding)
        return Weight.of(jnp.arange(self.blocks.stride, dtype=jnp.int32) == zero)

    def _at(self, state: Weight, sums: Array) -> Weight:
        return Weight(*(row.at[sums + self.blocks.padding].get(mode="clip") for row in state))

    def _advance(
        self, part: Items, state: Weight, shares: Array | None = None
    ) -> tuple[Weight, Any]:
        """Adds the items of a segment, and notes their `shares` if given room for them."""
        blocks = self.blocks

        def cell(index: Array, source: Weight, spare: Weight, shares: Any) -> tuple[Weight, Any]:
            value, weight, low, high = jax.tree.map(lambda array: get(array, index), part)

            def add(offset: Array, carry: tuple[Weight, Any]) -> tuple[Weight, Any]:
                spare, shares = carry
                start = blocks.padding + offset
                without, before = (
                    Weight(*(read(row, at, blocks.length) for row in source))
                    for at in (start, jnp.maximum(start - value, 0))
                )
                total, share = without.plus(before.times(weight))
                if shares is not None:
                    shares = write(shares, index * blocks.cells + offset, share)
                return jax.tree.map(lambda row, new: write(row, start, new), spare, total), shares

            return blocks.each(low, high, add, (spare, shares))

        state = state.normalised()
        scan = scan_items(cell, Scan(jnp.int32(0), state, state, shares), len(part.values))
        return scan.state, scan.extra

    def _there_and_back(
        self, items: Items, targets: Array, visit: Callable[..., tuple[Any, Array]], walk: Any
    ) -> tuple[Weight, Array]:
        """Calls `visit(items, shares, walk) -> (walk, result)` for each segment, last first."""
        last = self.segments.number - 1

        def forth(segment: Array, run: tuple[Weight, Weight]) -> tuple[Weight, Weight]:
            state = self._advance(self._part(items, segment), run[0])[0]
            return state, stored(run[1], segment + 1, state)

        def back(carry: tuple[Array, Any], segment: Array) -> tuple[Any, tuple[Weight, Array]]:
            part = self._part(items, segment)
            state, shares = self._advance(part, restored(kept, segment), carry[0])
            walk, result = visit(part, shares, carry[1])
            return (shares, walk), (self._at(state, targets), result)

        start = self._begin(items)
        _, kept = _loop(last, forth, (start, shelves(start, last + 1)))
        size = self.segments.length * self.blocks.cells + self.blocks.length
        carry = zeros(items.low, size, jnp.float32), walk
        totals, results = lax.scan(
            back, carry, jnp.arange(last + 1, dtype=jnp.int32), reverse=True
        )[1]
        return Weight(*(row[last] for row in totals)), lax.collapse(results, 0, 2)

    def _flow_back(self, part: Items, shares: Array) -> Callable[..., tuple[Array, Array]]:
        """The cell that moves the flow back past an item, and notes how much of it held that."""
        blocks = self.blocks

        def cell(step: Array, flow: Array, spare: Array, held: Array) -> tuple[Array, Array]:
            index = len(part.values) - 1 - step
            value = get(part.values, index)

            def split(start: Array) -> tuple[Array, Array]:
                share = read(shares, index * blocks.cells + start, blocks.length)
                return read(flow, start, blocks.length), share

            def move(offset: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
                here, share = split(offset)
                above, share_above = split(jnp.minimum(offset + value, blocks.cells))
                before = here * (1 - share) + above * share_above
                return write(carry[0], offset, before), carry[1] + here * share

            # The spare buffer still holds the flow after the next item.
            low, high = jnp.maximum(get(part.low, index) - value, 0), get(part.high, index + 1)
            spare, taken = blocks.each(
                low, high, move, (spare, zeros(flow, blocks.length, jnp.float32))
            )
            return spare, put(held, index, _short_sum(taken) if self.serial else taken.sum())

        return cell


def _loop(count: int, body: Callable[[Array, Any], Any], carry: Any) -> Any:
    """A `fori_loop` with a 32-bit index that can be differentiated in reverse."""
    steps = jnp.arange(count, dtype=jnp.int32)
    return lax.scan(lambda carry, step: (body(step, carry), None), carry, steps)[0]


def _short_sum(block: Array) -> Array:
    """A sum with no long reduction, which native code cannot hold."""
    return sum(jnp.split(block, len(block) // 16), jnp.float32(0)).sum()
