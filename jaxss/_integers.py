"""Arrays of integers on which no sum can overflow."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[Any]
"""int64 where the absolute values add up to less than `WORD_LIMIT`, else Python ints."""

Mask = NDArray[np.bool_]

WORD_LIMIT = 2**61


def integers(array: NDArray[Any]) -> Integers:
    """An array of any integer dtype, or of Python ints, in the narrowest safe dtype."""
    largest = max(int(array.max(initial=0)), -int(array.min(initial=0)))
    if largest * len(array) >= WORD_LIMIT and sum(map(abs, array.tolist())) >= WORD_LIMIT:
        return array.astype(object, copy=False)
    if array.dtype == np.uint64:
        return array.view(np.int64)
    return array.astype(np.int64, copy=False)


def total_of(values: Integers, mask: Mask) -> int:
    return int(values[mask].sum() if values.dtype == object else np.einsum("i,i", values, mask))


def mask_of(positions: Any, length: int) -> Mask:
    mask = np.zeros(length, np.bool_)
    mask[positions] = True
    return mask
