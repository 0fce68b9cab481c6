"""The methods by name, and the log count that each gives."""

from typing import Any

from jaxss._problem.question import Question, Size, checked_count, pose
from jaxss.estimators._kde import KDE
from jaxss.estimators._laws import ChiSquare, IrwinHall, Normal
from jaxss.estimators._saddlepoint import Saddlepoint
from jaxss.estimators._sizewise import SizewiseMethod

Method = SizewiseMethod | Saddlepoint

_NAMED: dict[str, Method | None] = {"auto": None} | {
    method.name: method for method in (Saddlepoint(), Normal(), IrwinHall(), ChiSquare(), KDE())
}


def checked_method(method: Any, seed: Any) -> Method | None:
    """None stands for `"auto"`."""
    checked_count(seed, "seed")
    if isinstance(method, Method):
        return method
    if not isinstance(method, str):
        raise TypeError(
            "method must be a name, or an object such as jaxss.estimators.ChiSquare(df=2),"
            f" not {type(method).__name__}"
        )
    if method not in _NAMED:
        raise ValueError(f"method must be one of {', '.join(map(repr, _NAMED))}, not {method!r}")
    return _NAMED[method]


def posed(
    values: Any, target: Any, mode: str, size: Size, tolerance: Any, decimals: int | None
) -> Question:
    modes = ("exact", "at_most", "at_least")
    return pose(
        values, target, mode=mode, size=size, tolerance=tolerance, decimals=decimals, modes=modes
    )
