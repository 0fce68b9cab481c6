"""Online subset sum with predictions: items arrive one by one, and are taken or refused for good.

Sizes, capacities, predictions and errors are integers in one unit, and a zero size is padding.
"""

from jaxss.online._exhaustive import worst_case
from jaxss.online._game import Finding, Game
from jaxss.online._hard import HardDistribution, hard_distribution
from jaxss.online._learning import learn_prediction, sample_bound
from jaxss.online._play import ratio, run
from jaxss.online._policies import dla, greedy, largest, mix, rla, rrla, tolerant, two_bin
from jaxss.online._policy import Policy
from jaxss.online._stream import Stream
from jaxss.online._truth import truth

__all__ = [
    "Finding",
    "Game",
    "HardDistribution",
    "Policy",
    "Stream",
    "dla",
    "greedy",
    "hard_distribution",
    "largest",
    "learn_prediction",
    "mix",
    "ratio",
    "rla",
    "rrla",
    "run",
    "sample_bound",
    "tolerant",
    "truth",
    "two_bin",
    "worst_case",
]
