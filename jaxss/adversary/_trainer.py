"""Training as pure functions: sampling, the policy, the optimum and the update in one loop."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from jax.typing import ArrayLike

from jaxss.adversary._method import Found, Method
from jaxss.online import Game

MAX_NUMBERS = 4096
_GRADIENT_NORM = 5.0


class State(NamedTuple):
    """Everything that training depends on, as a pytree of 32-bit arrays."""

    epoch: Array
    key: Array
    params: Any
    adam: Any
    memory: dict[str, Array]
    worst: Found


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
        key = jax.random.key(jnp.uint32(seed), impl="threefry2x32")
        for_params, for_memory, key = jax.random.split(key, 3)
        params = self.method.network(self.game).init(
            for_params, method=lambda network: network.layers
        )
        items = jnp.full(self.game.length, self.game.sizes[0], jnp.int32)
        return State(
            jnp.int32(0),
            jax.random.key_data(key),
            params,
            optax.scale_by_adam().init(params),
            self.method.memory(self.game, for_memory),
            Found(jnp.float32(jnp.inf), items, jnp.int32(0)),
        )

    def step(self, state: State, epochs: ArrayLike = 50_000) -> tuple[State, Array]:
        """One update out of `epochs`. Also gives the batch's mean margin and the worst so far."""
        key = jax.random.wrap_key_data(state.key, impl="threefry2x32")
        key, done = jax.random.fold_in(key, state.epoch), state.epoch / jnp.float32(epochs)
        lesson = self.method.lesson(self.game, state.params, state.memory, key, done)
        gradient = jax.grad(lesson.loss)(state.params)
        gradient, _ = optax.clip_by_global_norm(_GRADIENT_NORM).update(gradient, optax.EmptyState())
        direction, adam = optax.scale_by_adam().update(gradient, state.adam)
        params = optax.tree.add_scale(state.params, -self.method.learning_rate, direction)
        lower = lesson.worst.margin < state.worst.margin
        worst = jax.tree.map(partial(jnp.where, lower), lesson.worst, state.worst)
        state = State(state.epoch + 1, state.key, params, adam, lesson.memory, worst)
        return state, jnp.stack([lesson.mean, worst.margin])

    def steps(self, state: State, count: Array, epochs: Array, room: int) -> tuple[State, Array]:
        """`count` updates, and their records in the first of `room` rows."""

        def one(index: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
            state, record = self.step(carry[0], epochs)
            return state, lax.dynamic_update_index_in_dim(carry[1], record, index, 0)

        return lax.fori_loop(jnp.int32(0), count, one, (state, jnp.zeros((room, 2), jnp.float32)))
