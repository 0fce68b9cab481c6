"""The default adversary: the network and a crowd of local searches teach each other."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxss.adversary._draws import between, uniforms
from jaxss.adversary._edits import DRAWS, edited
from jaxss.adversary._method import Found, Lesson, check_rate
from jaxss.adversary._network import FREE, Network, Written, of_written
from jaxss.online import Game
from jaxss.ops._inputs import checked_size

_TEMPERATURES = 3e-4, 3e-2
_PATIENCE = 100
"""A search starts afresh after this many epochs for each item without a new low."""


@dataclass(frozen=True)
class Guided:
    """Each row of the batch leads a team of `walkers` annealed local searches.

    In an epoch the network writes one move for each team, which a walker may adopt, and each
    walker tries one edit. The network then learns to write the worst move of each team.
    """

    batch: int = 4
    learning_rate: float = 0.003
    walkers: int = 31

    def __post_init__(self) -> None:
        checked_size("batch", self.batch, 1, 2**16)
        checked_size("walkers", self.walkers, 1, 2**16)
        check_rate("learning_rate", self.learning_rate)

    def evaluations(self, game: Game) -> int:
        return self.batch * (self.walkers + 1)

    def network(self, game: Game) -> Network:
        return Network(tuple(game.lowest.tolist()), tuple(game.highest.tolist()))

    def memory(self, game: Game, key: Array) -> dict[str, Array]:
        teams = self.batch, self.walkers
        (draws,) = uniforms(key, (*teams, game.length + 1))
        return {
            "moves": between(draws, game.lowest[None, None], game.highest[None, None]),
            "margins": jnp.full(teams, jnp.inf, jnp.float32),
            "lows": jnp.full(teams, jnp.inf, jnp.float32),
            "idle": jnp.zeros(teams, jnp.int32),
        }

    def lesson(
        self, game: Game, params: Any, memory: dict[str, Array], key: Array, done: Array
    ) -> Lesson:
        teams, width = (self.batch, self.walkers), game.length + 1
        draws, edits, luck, turn = uniforms(key, (width, self.batch), (DRAWS, *teams), teams, ())
        # One pass of the network writes its own moves, and reads those that it is to learn.
        leaders = lax.argmin(memory["margins"], 1, jnp.int32)
        models = jnp.take_along_axis(memory["moves"], leaders[:, None, None], 1)[:, 0].T
        forced = jnp.pad(models, ((0, 0), (self.batch, 0)), constant_values=FREE)
        both = self._write(game, params, jnp.tile(draws, (1, 2)), forced)
        written = both.numbers[:, : self.batch].T
        read = Written(*(part[:, self.batch :] for part in both))

        edit = jax.vmap(partial(edited, game), (0, 1))
        tried = edit(memory["moves"].reshape(-1, width), edits.reshape(DRAWS, -1))
        moves = jnp.concatenate([written, tried])
        margins, predictions = jax.vmap(game.score)(moves)
        row = lax.argmin(margins, 0, jnp.int32)
        worst = Found(margins[row], moves[row, 1:], predictions[row])

        own, margins = margins[: self.batch, None], margins[self.batch :].reshape(teams)
        # Half of each team never hears from the network, and so stays free to look elsewhere.
        listener = 2 * between(turn, 0, (self.walkers - 1) // 2)
        listens = np.arange(self.walkers, dtype=np.int32)[None] == listener
        adopts = listens & (own < jnp.minimum(margins, memory["margins"]))
        tried = jnp.where(adopts[..., None], written[:, None], tried.reshape(*teams, width))
        memory = self._walked(game, memory, tried, jnp.where(adopts, own, margins), luck)

        def loss(params: Any) -> Array:
            network = self.network(game)
            return -of_written(network, network.bind(params).log_probabilities(read), read).mean()

        return Lesson(loss, memory, worst, own.mean())

    def instances(self, game: Game, params: Any, key: Array, count: int) -> Array:
        (draws,) = uniforms(key, (game.length + 1, count))
        return self._write(game, params, draws, jnp.full(draws.shape, FREE, "i4")).numbers[1:].T

    def _write(self, game: Game, params: Any, draws: Array, forced: Array) -> Written:
        first = jnp.full(draws.shape[1], game.sizes[0], jnp.int32)
        return self.network(game).bind(params)(first, draws, forced, jnp.asarray)

    def _walked(
        self, game: Game, memory: dict[str, Array], tried: Array, margins: Array, luck: Array
    ) -> dict[str, Array]:
        """The Metropolis rule, at a temperature of each walker's own."""
        temperatures = np.geomspace(*_TEMPERATURES, self.walkers, dtype=np.float32)[None]
        stuck = memory["idle"] >= _PATIENCE * game.length
        # A walker that is stuck takes any edit for a while, which scrambles its move.
        accepts = stuck | (margins <= memory["margins"] - temperatures * jnp.log1p(-luck))
        margins = jnp.where(accepts, margins, memory["margins"])
        scrambled = memory["idle"] >= (_PATIENCE + 2) * game.length
        fresh = scrambled | ~stuck & (margins < memory["lows"])
        return {
            "moves": jnp.where(accepts[..., None], tried, memory["moves"]),
            "margins": margins,
            "lows": jnp.where(fresh, margins, memory["lows"]),
            "idle": jnp.where(fresh, 0, memory["idle"] + 1),
        }
