"""The four hidden layers of ASS-NN, with the corrections that docs/networks.md lists.

From section 3 of "Performance Guarantees of Recurrent Neural Networks for the Subset Sum Problem".
The state has a neuron p(w) for each w in 1..M: the largest sum that it has kept up to w x r, where
the step r grows with the total of the items. So p(M) is that total.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.nn import relu


class ASSLayers(NamedTuple):
    """The activations of one step. Pairs are indexed `[w - 1, k - 1]`.

    `skip` is the paper's superscript (1), without the item, and `take` is its (2).
    """

    r_old: Array
    r_new: Array
    """The step before the item, and after it."""
    f2_skip_plus: Array
    f2_skip_minus: Array
    """Both are 0 only at the last k with p(k) <= w x `r_new`. Otherwise one of them is 1."""
    f2_take_plus: Array
    f2_take_minus: Array
    """The same for p(k) plus the item. There may be no such k."""
    f3_skip: Array
    """M x `r_new` - p(k) at that k, else 0."""
    f3_take: Array
    """p(k) plus the item at that k, else 0."""
    h_skip: Array
    h_take: Array
    """The best sum without the item, and the best with it or 0."""
    f4: Array
    """How far `h_skip` exceeds `h_take`."""
    output: Array
    """The next state: the larger of the two."""


def step_for(total: Array, width: int) -> Array:
    """Equation 19, rounded up."""
    return relu(-(-total // width) - 1) + 1


def layers(state: Array, value: Array) -> ASSLayers:
    width = len(state)
    r_old, r_new = step_for(state[-1], width), step_for(state[-1] + value, width)
    limits = jnp.arange(1, width + 1, dtype=jnp.int32) * r_new
    skip, take = _second_layer(state, limits), _second_layer(state + value, limits)
    ceiling = width * r_new
    f3_skip = _third_layer(ceiling - state, ceiling, *skip)
    f3_take = _third_layer(state + value, ceiling, *take)
    h_skip = ceiling - f3_skip.sum(axis=1, dtype=jnp.int32)
    h_take = f3_take.sum(axis=1, dtype=jnp.int32)
    f4 = relu(h_skip - h_take)
    return ASSLayers(r_old, r_new, *skip, *take, f3_skip, f3_take, h_skip, h_take, f4, f4 + h_take)


def _second_layer(sums: Array, limits: Array) -> tuple[Array, Array]:
    """Equations 20 to 23: the sum at k is over the limit of w, or the sum at k + 1 is not.

    The sum at M + 1 counts as over every limit, so its gate is the constant 0.
    """
    excess = sums[None, :] - limits[:, None]
    return _gate(excess), jnp.pad(_gate(1 - excess[:, 1:]), ((0, 0), (0, 1)))


def _gate(number: Array) -> Array:
    """1 for a positive integer, else 0. Unlike a plain ReLU it stays small."""
    return relu(number) - relu(number - 1)


def _third_layer(signals: Array, ceiling: Array, plus: Array, minus: Array) -> Array:
    """Equations 24 and 25: a signal passes only where both of its gates are 0."""
    return relu(signals[None, :] - ceiling * (plus + minus))
