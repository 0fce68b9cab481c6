"""The cell of `flax.linen.GRUCell` with its three gates in one matrix, and its gradient."""

import jax
import jax.numpy as jnp
from jax import Array, lax

Layer = dict[str, Array]


@jax.custom_vjp
def dense(layer: Layer, inputs: Array) -> Array:
    return inputs @ layer["kernel"] + lax.broadcast_to_rank(layer["bias"], inputs.ndim)


def _dense_backward(saved: tuple[Layer, Array], from_above: Array) -> tuple[Layer, Array]:
    layer, inputs = saved
    rows = from_above.reshape(-1, from_above.shape[-1])
    # Without the barrier XLA folds the transpose into the product, which is then far slower.
    columns = lax.optimization_barrier(inputs.reshape(len(rows), -1).T)
    gradient = type(layer)(kernel=columns @ rows, bias=rows.sum(0))
    return gradient, from_above @ layer["kernel"].T


dense.defvjp(lambda *inputs: (dense(*inputs), inputs), _dense_backward)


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
    # Each unit is gated on its own, so one pullback of ones gives every derivative of `gated`.
    slopes = jax.vjp(gated, before, from_inputs, dense(recurrent, before))[1](
        jnp.ones_like(hiddens)
    )
    transposed = recurrent["kernel"].T

    def step(from_later: Array, given: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        from_above, direct, by_gates = given
        total = from_later + from_above
        return total * direct + _scaled(by_gates, total) @ transposed, total

    start, given = jnp.zeros_like(hiddens[0]), (from_above, slopes[0], slopes[2])
    totals = lax.scan(step, start, given, reverse=True)[1]
    gradient, _ = _dense_backward((recurrent, before), _scaled(slopes[2], totals))
    return gradient, _scaled(slopes[1], totals), None


def _scaled(gates: Array, units: Array) -> Array:
    """Multiplies each unit's three gates by that unit's entry."""
    return (gates.reshape(*units.shape[:-1], 3, -1) * units[..., None, :]).reshape(gates.shape)


through_time.defvjp(_forward, _backward)
