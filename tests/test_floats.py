"""Floats are read as the decimals that they stand for."""

from decimal import Decimal

import jax.numpy as jnp
import numpy as np
import pytest

import jaxss
from jaxss._problem.amounts import read_amounts


def as_read(values, **options):
    amounts = read_amounts(values, **options)
    return [amounts.total(units) for units in amounts.units.tolist()]


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, jnp.bfloat16])
def test_a_tenth_and_a_fifth(dtype):
    values = np.array([0.1, 0.2], dtype)
    for target in (0.3, 0.1 + 0.2, "0.3", values.sum()):
        assert jaxss.solve(values, target).total == Decimal("0.3")


@pytest.mark.parametrize(("dtype", "top"), [(np.float64, 10**11), (np.float32, 10**4)])
def test_a_computed_sum_is_matched(dtype, top):
    rng = np.random.default_rng(0)
    for _ in range(300):
        cents = rng.integers(-top // 5, top, rng.integers(1, 14))
        values, chosen = (cents / 100).astype(dtype), rng.random(len(cents)) < 0.6
        for target in (values[chosen].sum(), float(values[chosen].sum())):
            assert jaxss.solve(values, target).total == Decimal(int(cents[chosen].sum())) / 100


@pytest.mark.parametrize(("dtype", "top"), [(np.float64, 10**9), (np.float32, 5 * 10**4)])
def test_gross_minus_fee(dtype, top):
    rng = np.random.default_rng(1)
    for _ in range(1000):
        gross = rng.integers(top // 10, top, rng.integers(1, 6))
        net = rng.integers(top // 10**4 + 50, gross // rng.choice([1, 10]))
        values = (gross / 100).astype(dtype) - ((gross - net) / 100).astype(dtype)
        assert as_read(values) == [Decimal(cents) / 100 for cents in net.tolist()]


@pytest.mark.parametrize(
    "texts",
    [
        ["1.0000001", "2"],
        ["1000000.000001", "5"],
        ["1000000", "2000001"],
        ["1000000000", "0.001953125"],
        ["1.0009765625"],
        ["1e-30", "2.5e-30"],
        ["1e20", "3e20"],
        ["9007199254740992", "1"],
        ["9999999999999.99", "0.01"],
        ["1e308", "5e-324"],
    ],
)
def test_real_digits_are_kept(texts):
    assert as_read([float(text) for text in texts]) == [Decimal(text) for text in texts]


def test_float32_keeps_the_cents_that_it_can_resolve():
    assert as_read(np.array([40000.01, 99999.99], np.float32)) == [
        Decimal("40000.01"),
        Decimal("99999.99"),
    ]


@pytest.mark.parametrize("target", [2.9999999, np.float32(2.9), 2.999999999999])
def test_a_target_just_below_a_sum_stays_below(target):
    assert jaxss.solve([1.0, 2.0, 1e6], target, mode="at_most").total == 2


def test_types_can_be_mixed():
    values = [1, "0.25", Decimal("0.125"), 0.1 + 0.2, np.float32(0.7)]
    assert jaxss.solve(values, "2.375").indices == (0, 1, 2, 3, 4)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_floats_on_no_step(dtype):
    values = np.random.default_rng(2).random(12).astype(dtype)
    target = values[:3].sum()
    with pytest.raises(ValueError, match=r"tolerance=.*decimals="):
        jaxss.solve(values, target)
    assert jaxss.solve(values, target, tolerance=1e-6).indices == (0, 1, 2)
    assert jaxss.solve(values, target, mode="nearest").indices == (0, 1, 2)


def test_decimals_rounds_values_and_target():
    assert jaxss.solve([1 / 3, 2 / 3, 0.5], 5 / 6, decimals=2).total == Decimal("0.83")
    assert as_read([2.675, 2.665, "0.125"], decimals=2) == list(
        map(Decimal, ["2.68", "2.66", "0.12"])
    )


def test_long_decimals_are_not_rounded():
    long = "1." + "0" * 50 + "1"
    assert jaxss.solve([long, "1"], long).total == Decimal(long)
