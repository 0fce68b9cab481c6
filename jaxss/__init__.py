"""Subset sum for JAX."""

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
