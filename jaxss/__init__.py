"""Subset sum for JAX."""

from importlib import import_module
from typing import Any

from jaxss import ops, rnn
from jaxss._plan.budget import TooHardError, budget
from jaxss._verbs.batch import BatchSolution, solve_batch
from jaxss._verbs.solve import Solution, solve

__all__ = [
    "BatchSolution",
    "Solution",
    "TooHardError",
    "budget",
    "ops",
    "rnn",
    "solve",
    "solve_batch",
]

_ON_FIRST_USE = {
    "count": "_verbs.count",
    "inclusion": "_verbs.count",
    "distribution": "_verbs.distribution",
    "Distribution": "_verbs.distribution",
    "subsets": "_verbs.subsets",
    "sample": "_verbs.subsets",
    "estimate": "_verbs.estimate",
    "Estimate": "_verbs.estimate",
}


def __getattr__(name: str) -> Any:
    if name in ("online", "adversary", "estimators"):
        return import_module(f"jaxss.{name}")
    if name in _ON_FIRST_USE:
        return getattr(import_module(f"jaxss.{_ON_FIRST_USE[name]}"), name)
    raise AttributeError(f"module 'jaxss' has no attribute {name!r}")
