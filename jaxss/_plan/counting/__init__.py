"""Exact answers about all of the matches: their number, their list, and samples from it."""

from jaxss._plan.counting.listing import matches_of
from jaxss._plan.counting.sampling import sample_of
from jaxss._plan.counting.spectrum import spectrum_of
from jaxss._plan.counting.totals import count_of, inclusion_of

__all__ = ["count_of", "inclusion_of", "matches_of", "sample_of", "spectrum_of"]
