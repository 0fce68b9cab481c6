"""What a way of training must provide."""

import numbers
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from jax import Array

from jaxss.adversary._network import Network
from jaxss.online import Game

Memory = dict[str, Array]


class Found(NamedTuple):
    """An instance, and the margin of the rollout that it came in."""

    margin: Array
    items: Array
    prediction: Array


class Lesson(NamedTuple):
    """The outcome of one epoch's sampling and scoring."""

    loss: Callable[[Any], Array]
    """A function of the parameters."""
    memory: Memory
    worst: Found
    mean: Array
    """The mean margin of the network's own batch."""


class Method(Protocol):
    @property
    def learning_rate(self) -> float: ...

    def evaluations(self, game: Game) -> int:
        """The pairs of an instance and a prediction that one epoch scores."""

    def network(self, game: Game) -> Network: ...

    def memory(self, network: Network, key: Array) -> Memory:
        """What is carried from one epoch to the next, as it is before the first."""

    def lesson(self, game: Game, params: Any, memory: Memory, key: Array, done: Array) -> Lesson:
        """One epoch, after the share `done` of all of them."""

    def instances(self, game: Game, params: Any, key: Array, count: int) -> Array:
        """At least `count` rows of items, drawn from the network alone."""


def check_rate(name: str, rate: Any) -> None:
    if not isinstance(rate, numbers.Real) or not 0 <= float(rate) <= 1:
        raise ValueError(f"{name} must be a number in 0..1, not {rate!r}")
