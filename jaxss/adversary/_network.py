"""The network: an embedding of the previous number, a leaky ReLU, a GRU, and a linear head."""

from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.special import ndtri

from jaxss.adversary._draws import uniforms
from jaxss.adversary._gru import dense, gated, through_time

HIDDEN = 32
FREE = -1
"""In place of a forced number: the network draws this one."""

_RULED_OUT = -1e9


class Written(NamedTuple):
    """A batch of sequences, with the time as first axis and the batch as second."""

    inputs: Array
    numbers: Array
    hiddens: Array


class Network(nn.Module):
    """Writes sequences whose t-th number lies in `lowest[t]..highest[t]`.

    With a `clock`, each step adds a learned vector of its own to the gates, so that the network
    need not learn to count.
    """

    lowest: tuple[int, ...]
    highest: tuple[int, ...]
    clock: bool = False

    @property
    def numbers(self) -> np.ndarray:
        return np.arange(min(self.lowest), max(self.highest) + 1, dtype=np.int32)

    @property
    def ends(self) -> np.ndarray:
        """`lowest` and `highest`, as columns."""
        return np.array([self.lowest, self.highest], np.int32)[..., None]

    def setup(self) -> None:
        self.layers = self.param("layers", _initial_layers, len(self.numbers))
        shape = len(self.lowest), 1, 3 * HIDDEN
        still = np.zeros(shape, np.float32)
        self.ticks = self.param("clock", lambda _: jnp.asarray(still)) if self.clock else still

    def __call__(
        self, first: Array, draws: Array, forced: Array, reshape: Callable[[Array], Array]
    ) -> Written:
        """After the input `first`, draws each `FREE` number from `reshape(probabilities)`."""
        layers, table, base = self.layers, self._from_input(), self.numbers[0]

        def looked_up(number: Array, tick: Array) -> Array:
            return table.at[number - base].get(mode="clip", wrap_negative_indices=False) + tick

        def step(carry: tuple[Array, Array], given: Any) -> tuple[Any, Any]:
            (hidden, from_input), (draws, forced, mask, next_tick) = carry, given
            hidden = gated(hidden, from_input, dense(layers["recurrent"], hidden))
            cumulative = reshape(nn.softmax(dense(layers["head"], hidden) + mask[None])).cumsum(-1)
            # The draw lies in (0, total], so it never falls on a number of probability 0.
            below = cumulative < (1 - draws[:, None]) * cumulative[:, -1:]
            number = jnp.where(forced == FREE, base + below.sum(-1, dtype=jnp.int32), forced)
            # At the start of the next step, the look-up would keep the gates from being vectorised.
            return (hidden, looked_up(number, next_tick)), (hidden, number)

        start = (
            jnp.zeros((len(first), HIDDEN), jnp.float32),
            looked_up(first, jnp.asarray(self.ticks[0])),
        )
        steps = draws, forced, self._mask(), jnp.roll(self.ticks, -1, 0)
        hiddens, numbers = lax.scan(step, start, steps)[1]
        numbers = jnp.clip(numbers, *self.ends)
        return Written(jnp.concatenate([first[None], numbers[:-1]]), numbers, hiddens)

    def log_probabilities(self, written: Written) -> Array:
        """Of every number at every step of what these same parameters wrote. Differentiable."""
        from_inputs = self._from_input()[written.inputs - self.numbers[0]] + self.ticks
        hiddens = through_time(self.layers["recurrent"], from_inputs, written.hiddens)
        return nn.log_softmax(dense(self.layers["head"], hiddens) + self._mask()[:, None])

    def _from_input(self) -> Array:
        """What each number adds to the gates."""
        return dense(self.layers["input"], nn.leaky_relu(self.layers["embedding"]))

    def _mask(self) -> np.ndarray:
        lowest, highest = self.ends
        allowed = (lowest <= self.numbers) & (self.numbers <= highest)
        return np.where(allowed, 0, _RULED_OUT).astype(np.float32)


def of_written(network: Network, per_number: Array, written: Written) -> Array:
    """Picks the written numbers' entries from `[time, batch, numbers]`."""
    chosen = written.numbers[..., None] == network.numbers[None, None]
    return jnp.where(chosen, per_number, 0).sum(-1)


def _initial_layers(key: Array, numbers: int) -> dict[str, Any]:
    """PyTorch's defaults: a standard normal embedding, and the rest within 1/sqrt(32) of zero."""
    widths = {"input": 3 * HIDDEN, "recurrent": 3 * HIDDEN, "head": numbers}
    shapes = [(HIDDEN + 1, width) for width in widths.values()]
    embedding, *draws = uniforms(key, (numbers, HIDDEN), *shapes)
    layers: dict[str, Any] = {"embedding": ndtri(embedding + 2**-24)}
    for name, draw in zip(widths, draws, strict=True):
        weights = (2 * draw - 1) * HIDDEN**-0.5
        layers[name] = {"kernel": weights[:-1], "bias": weights[-1]}
    return layers
