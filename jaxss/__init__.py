"""Subset sum for JAX: solve, count, sample and differentiate.

Each name is loaded on first use, and JAX itself only when a kernel is needed. So a question that
NumPy answers in a millisecond does not wait a second for an import.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

_PACKAGES = ("ops", "rnn", "estimators", "online", "adversary")
_NAMES = {
    "_verbs.solve": ("solve", "Solution"),
    "_verbs.batch": ("solve_batch", "BatchSolution"),
    "_verbs.count": ("count", "inclusion"),
    "_verbs.subsets": ("subsets", "sample"),
    "_verbs.distribution": ("distribution", "Distribution"),
    "_verbs.estimate": ("estimate", "Estimate"),
    "_budget": ("budget", "TooHardError"),
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}

__all__ = [*_HOMES, *_PACKAGES]

if TYPE_CHECKING:
    from jaxss import adversary as adversary
    from jaxss import estimators as estimators
    from jaxss import online as online
    from jaxss import ops as ops
    from jaxss import rnn as rnn
    from jaxss._budget import TooHardError as TooHardError
    from jaxss._budget import budget as budget
    from jaxss._verbs.batch import BatchSolution as BatchSolution
    from jaxss._verbs.batch import solve_batch as solve_batch
    from jaxss._verbs.count import count as count
    from jaxss._verbs.count import inclusion as inclusion
    from jaxss._verbs.distribution import Distribution as Distribution
    from jaxss._verbs.distribution import distribution as distribution
    from jaxss._verbs.estimate import Estimate as Estimate
    from jaxss._verbs.estimate import estimate as estimate
    from jaxss._verbs.solve import Solution as Solution
    from jaxss._verbs.solve import solve as solve
    from jaxss._verbs.subsets import sample as sample
    from jaxss._verbs.subsets import subsets as subsets


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"jaxss.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'jaxss' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"jaxss.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
