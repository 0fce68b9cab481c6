"""What a suite is made of.

A suite is a module in `bench/suites`. It has a list `CASES`, a function `figures` that yields the
rows of a table as dicts, or both. It imports jaxss and each peer only inside the function that
uses it, so that one contender's process carries no other's libraries.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

Contender = Callable[[Any], Callable[[], Any]]
"""Takes the input, does what is not timed, and returns the call that is.

The clock waits for the JAX arrays in an answer, unless the answer is a list.
"""


class NotApplicable(Exception):
    """A peer does not take this input, or does not answer this question."""


@dataclass(frozen=True)
class Case:
    """One row: the same input for jaxss and for its peers."""

    name: str
    make: Callable[[int], Any]
    """Makes the input from a seed."""
    contenders: Mapping[str, Contender]
    """Ours are those whose names start with "jaxss". The first of them sets the row's ratio."""
    check: Callable[[Any, Any], Any]
    """`check(input, answer)` raises if the answer is invalid, and returns a short JSON value on
    which all contenders must agree. None stands for an answer to a narrower question."""
    series: str | None = None
    """A peer that runs out of time is not tried on later rows of the same series."""
    cap: float = 6.0
    """Seconds for one call of a peer."""


def is_ours(contender: str) -> bool:
    return contender.startswith("jaxss")
