"""Training as pure functions: sampling, the policy, the optimum and the update in one loop."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from jax.flatten_util import ravel_pytree
from jax.typing import ArrayLike

from jaxss.adversary._method import Found, Memory, Method
from jaxss.adversary._network import Network
from jaxss.online import Game

MAX_NUMBERS = 4096
_GENERATOR = "threefry2x32"
_CLIP = optax.clip_by_global_norm(5.0)
_ADAM = optax.scale_by_adam()


class State(NamedTuple):
    """Everything that training depends on, as a pytree of 32-bit arrays."""

    epoch: Array
    key: Array
    params: Any
    adam: Any
    memory: Memory
    worst: Found


@dataclass(frozen=True)
class Start:
    """Makes the first state. It knows no policy, so one compiled program serves them all."""

    method: Method
    network: Network
    length: int

    def __call__(self, seed: ArrayLike) -> State:
        key = jax.random.key(jnp.uint32(seed), impl=_GENERATOR)
        for_params, for_memory, key = jax.random.split(key, 3)
        params = self.network.init(for_params, method=lambda network: network.layers)
        memory = self.method.memory(self.network, for_memory)
        worst = Found(jnp.float32(jnp.inf), jnp.zeros(self.length, jnp.int32), jnp.int32(0))
        adam = _ADAM.init(ravel_pytree(params)[0])
        return State(jnp.int32(0), jax.random.key_data(key), params, adam, memory, worst)


@dataclass(frozen=True)
class Trainer:
    """`init` and `step` can be jitted, scanned, and vmapped over seeds.

    >>> from jaxss import adversary, online
    >>> trainer = Trainer(online.Game(online.greedy()), adversary.Guided())
    >>> jax.eval_shape(jax.vmap(trainer.init), jnp.arange(3)).worst.items.shape
    (3, 8)
    """

    game: Game
    method: Method

    def __post_init__(self) -> None:
        numbers = len(self.method.network(self.game).numbers)
        if numbers > MAX_NUMBERS:
            raise ValueError(
                f"sizes and error span {numbers} numbers, and the network has room for"
                f" {MAX_NUMBERS}: use a coarser unit"
            )

    def init(self, seed: ArrayLike) -> State:
        return self.start(seed)

    @property
    def start(self) -> Start:
        return Start(self.method, self.method.network(self.game), self.game.length)

    def step(self, state: State, epochs: ArrayLike = 50_000) -> tuple[State, Array]:
        """One update out of `epochs`. Also gives the batch's mean margin and the worst so far."""
        key = jax.random.wrap_key_data(state.key, impl=_GENERATOR)
        key, done = jax.random.fold_in(key, state.epoch), state.epoch / jnp.float32(epochs)
        lesson = self.method.lesson(self.game, state.params, state.memory, key, done)
        # As one vector, the update is a few operations rather than a few for each layer.
        gradient, unravel = ravel_pytree(jax.grad(lesson.loss)(state.params))
        direction, adam = _ADAM.update(_CLIP.update(gradient, optax.EmptyState())[0], state.adam)
        params = optax.tree.add_scale(state.params, -self.method.learning_rate, unravel(direction))
        lower = (lesson.worst.margin < state.worst.margin) | (state.epoch == 0)
        worst = jax.tree.map(partial(jnp.where, lower), lesson.worst, state.worst)
        state = State(state.epoch + 1, state.key, params, adam, lesson.memory, worst)
        return state, jnp.stack([lesson.mean, worst.margin])

    def steps(self, state: State, count: Array, epochs: Array, room: int) -> tuple[State, Array]:
        """`count` updates, and their records in the first of `room` rows."""

        def one(index: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
            state, record = self.step(carry[0], epochs)
            return state, lax.dynamic_update_index_in_dim(carry[1], record, index, 0)

        return lax.fori_loop(jnp.int32(0), count, one, (state, jnp.zeros((room, 2), jnp.float32)))
