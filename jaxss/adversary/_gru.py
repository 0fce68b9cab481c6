"""The cell of `flax.linen.GRUCell` with its three gates in one matrix, and its gradient."""

import jax
import jax.numpy as jnp
from jax import Array, lax

Layer = dict[str, Array]


def dense(layer: Layer, inputs: Array) -> Array:
    return inputs @ layer["kernel"] + lax.broadcast_to_rank(layer["bias"], inputs.ndim)


def gated(hidden: Array, from_input: Array, from_hidden: Array) -> Array:
    """The next hidden state, from the two linear maps into the reset, update and new gates."""
    reset, update, new = jnp.split(from_input, 3, axis=-1)
    own_reset, own_update, own_new = jnp.split(from_hidden, 3, axis=-1)
    new = jnp.tanh(new + jax.nn.sigmoid(reset + own_reset) * own_new)
    return new + jax.nn.sigmoid(update + own_update) * (hidden - new)


@jax.custom_vjp
def through_time(recurrent: Layer, from_inputs: Array, hiddens: Array) -> Array:
    """The `hiddens` that a scan from zeros has already computed, made differentiable.

    Differentiating the scan itself would run it again, save a dozen arrays at each step, and add
    up the kernel's gradient there too. This leaves one product in the backward scan.
    """
    return hiddens


def _forward(recurrent: Layer, from_inputs: Array, hiddens: Array) -> tuple[Array, tuple]:
    return hiddens, (recurrent, from_inputs, hiddens)


def _backward(saved: tuple, from_above: Array) -> tuple[Layer, Array, None]:
    recurrent, from_inputs, hiddens = saved
    before = jnp.concatenate([jnp.zeros_like(hiddens[:1]), hiddens[:-1]])
    from_hiddens, through_dense = jax.vjp(lambda layer: dense(layer, before), recurrent)
    # Each unit is gated on its own, so one pullback of ones gives every derivative of `gated`.
    slopes = jax.vjp(gated, before, from_inputs, from_hiddens)[1](jnp.ones_like(hiddens))
    transposed = recurrent["kernel"].T

    def step(from_later: Array, given: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        from_above, direct, by_gates = given
        total = from_later + from_above
        return total * direct + (_thrice(total) * by_gates) @ transposed, total

    start, given = jnp.zeros_like(hiddens[0]), (from_above, slopes[0], slopes[2])
    totals = _thrice(lax.scan(step, start, given, reverse=True)[1])
    return through_dense(totals * slopes[2])[0], totals * slopes[1], None


def _thrice(array: Array) -> Array:
    return jnp.concatenate([array] * 3, axis=-1)


through_time.defvjp(_forward, _backward)
