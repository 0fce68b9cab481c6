"""Floats, read as the decimals that they stand for.

A float stands for a decimal if it is the nearest float to it, or differs from it only by the noise
of a little arithmetic. Noise is always a small share of the decimal's last place, so that a real
digit is not mistaken for it.
"""

import math
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SCREENED = 64


def finfo(dtype: Any) -> Any:
    if dtype.type in (np.float16, np.float32, np.float64):
        return np.finfo(dtype)
    # Only JAX's narrow floats need this library, which is slow to import.
    import ml_dtypes

    return ml_dtypes.finfo(dtype)


def on_decimal_step(floats: NDArray[Any]) -> tuple[NDArray[np.int64], int] | None:
    """Finite floats as integers and a count of decimal places, or None if no step fits them."""
    info = finfo(floats.dtype)
    wide = floats.astype(np.float64)
    largest = float(np.abs(wide).max(initial=0))
    if largest == 0:
        return np.zeros(len(floats), np.int64), 0
    # float64 has no wider type to be checked in, so it keeps two bits in hand.
    spacing = math.ulp(largest) * (2.0 ** (52 - info.nmant) if info.nmant < 52 else 4)
    finest = min(math.floor(-math.log10(spacing)), 300)
    if largest <= 2.0 ** (info.nmant + 1):
        finest = max(finest, 0)
    coarsest = min(max(0, math.floor(-math.log10(largest))), finest)
    for lenient in (False, True) if info.nmant < 52 else (False,):
        for places in range(coarsest, finest + 1):
            # A few values rule out most steps, without a pass over them all.
            if _fits(floats[:_SCREENED], places, largest, lenient) and (
                len(floats) <= _SCREENED or _fits(floats, places, largest, lenient)
            ):
                return np.rint(wide * 10.0**places).astype(np.int64), places
    return None


def shortest(number: Any) -> Decimal:
    """The shortest decimal that rounds to this float in its own dtype."""
    return Decimal(str(number))


def read_target(
    target: Any, places: int, terms: NDArray[Any], term_noise: float
) -> tuple[Fraction, bool]:
    """What a float target stands for, and whether its dtype leaves no doubt about that.

    The target may be a sum of the `terms`, which count units of 10^-`places` and came with a
    relative error of `term_noise`. It then carries the noise of that sum.
    """
    array = np.array([target])
    info = finfo(array.dtype)
    written = shortest(target)
    if len(written.normalize().as_tuple().digits) <= info.precision - 2:
        return Fraction(written), True
    step = Fraction(10) ** -places
    units = Fraction(float(target)) / step
    spacing = Fraction(math.ulp(float(target))) * 2 ** (52 - info.nmant) / step
    summed = Fraction(term_noise) * int(np.abs(terms).sum()) if term_noise else 0
    if abs(units - round(units)) <= (2 + math.isqrt(len(terms))) * max(spacing, summed):
        certain = spacing <= 1 and abs(units - round(units)) <= Fraction(2, 5)
        return (round(units) * step if certain else Fraction(written)), certain
    if alone := on_decimal_step(array):
        return int(alone[0][0]) * Fraction(10) ** -alone[1], True
    return Fraction(written), False


def _fits(floats: NDArray[Any], places: int, largest: float, lenient: bool) -> bool:
    info = finfo(floats.dtype)
    wide = floats.astype(np.float64)
    step = 10.0**-places
    nearest = np.rint(wide * 10.0**places) / 10.0**places
    off = nearest.astype(floats.dtype) != floats
    if not off.any():
        return True
    wide, error = wide[off], np.abs(wide - nearest)[off]
    fraction, exponent = np.frexp(wide)
    last_bit = np.ldexp(1.0, exponent - 1 - info.nmant)
    # A difference of larger numbers keeps their rounding error, and shows it in trailing zero bits.
    mantissa = np.ldexp(fraction, 53).astype(np.int64)
    last_set_bit = np.ldexp((mantissa & -mantissa).astype(np.float64), exponent - 53)
    inherited = np.minimum(last_set_bit, largest * float(info.eps) ** 0.5)
    if lenient:
        # In a narrow dtype, noise can be a fair share of a cent.
        noise = np.minimum(2 * inherited, min(step / 8, 16 * float(info.eps) * largest))
    else:
        slight = min(64 * float(info.eps) ** 0.5, 1 / 200) * step if places >= 0 else 0
        noise = np.minimum(np.maximum(64 * last_bit, 4 * inherited), slight)
    return bool((error <= np.maximum(noise, np.minimum(4 * last_bit, step / 200))).all())
