from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxss import ops
from tests import oracle


def by_big_integers(values, target):
    """The largest sum up to the target, the set of sums, and the mask that is the least number."""
    history = [1]
    for value in values:
        history.append((history[-1] | history[-1] << min(value, target + 1)) & (2 << target) - 1)
    rest = total = history[-1].bit_length() - 1
    mask = [False] * len(values)
    for index in reversed(range(len(values))):
        mask[index] = not history[index] >> rest & 1
        rest -= values[index] * mask[index]
    return total, history[-1], mask


def random_batch(rows, count, capacity):
    """Rows of every density, with zeros, oversized items and common divisors."""
    rng = np.random.default_rng(capacity)
    tops = 2 + capacity * 2 // rng.choice([1, 3, count + 1, 10 * count + 1], (rows, 1))
    values = rng.integers(0, tops, (rows, count)) * rng.choice([1, 1, 2, 32], (rows, 1))
    values[rng.random(values.shape) < 0.05] = 0
    values[rng.random(values.shape) < 0.02] = 2**31 - 1
    targets = np.where(rng.random(rows) < 0.3, capacity, rng.integers(0, capacity + 1, rows))
    return values.astype(np.int32), targets.astype(np.int32)


SHAPES = [(0, 0), (7, 255), (8, 256), (33, 40_000), (120, 400_000)]


@pytest.mark.parametrize(("count", "capacity"), SHAPES)
def test_reachable(count, capacity, form):
    values, _ = random_batch(24, count, capacity)
    tables = np.asarray(jax.vmap(partial(ops.reachable, capacity=capacity))(values))
    assert tables.shape == (24, capacity + 1)
    for row, table in zip(values.tolist(), tables, strict=True):
        packed = int.from_bytes(np.packbits(table, bitorder="little"), "little")
        assert packed == by_big_integers(row, capacity)[1]
    assert (ops.reachable(values[0], capacity=capacity) == tables[0]).all()


@pytest.mark.parametrize(("count", "capacity"), SHAPES)
def test_at_most(count, capacity, form):
    values, targets = random_batch(40, count, capacity)
    best = jax.device_get(jax.vmap(partial(ops.at_most, capacity=capacity))(values, targets))
    assert best.valid.all()
    for row, target in enumerate(targets.tolist()):
        total, _, mask = by_big_integers(values[row].tolist(), target)
        assert (best.total[row], best.mask[row].tolist()) == (total, mask)


def test_the_mask_is_the_least_binary_number(x64):
    values, targets = random_batch(30, 8, 40)
    for row, target in zip(values.tolist(), targets.tolist(), strict=True):
        best = ops.at_most(row, target, capacity=40)
        total, _, bits = max(oracle.matching(row, target, "at_most"), key=lambda s: (s[0], -s[2]))
        assert (best.total, best.total.dtype) == (total, jnp.int32)
        assert best.mask.tolist() == [bool(bits >> index & 1) for index in range(8)]


@pytest.mark.parametrize("capacity", [300, 20_000])
def test_any_batching_gives_the_same_masks(capacity, form):
    values, targets = random_batch(5, 9, capacity)

    def mask(row, target):
        return ops.at_most(row, target, capacity=capacity).mask

    expected = np.array(
        [
            [by_big_integers(row, target)[2] for target in targets.tolist()]
            for row in values.tolist()
        ]
    )
    over_targets, over_rows = (
        partial(jax.vmap, in_axes=(None, 0)),
        partial(jax.vmap, in_axes=(0, None)),
    )
    assert (over_rows(over_targets(mask))(values, targets) == expected).all()
    assert (over_targets(over_rows(mask))(values, targets).swapaxes(0, 1) == expected).all()
    assert (jax.vmap(mask, (1, None))(values.T, targets[0]) == expected[:, 0]).all()
    assert (jax.lax.map(lambda row: mask(row, targets[0]), values) == expected[:, 0]).all()


def test_large_outputs_of_which_only_one_is_used():
    values = np.ones((30_000, 30), np.int32)
    masks = jax.jit(jax.vmap(lambda row: ops.at_most(row, 7, capacity=7).mask))(values)
    assert (masks.sum(axis=1) == 7).all()


def test_a_selection_can_be_a_label_under_grad():
    def loss(scores):
        sizes = jnp.round(scores).astype(jnp.int32)
        return (scores * ops.at_most(sizes, 7, capacity=7).mask).sum()

    gradient = jax.vmap(jax.grad(loss))(jnp.array([[3.1, 5.0, 3.9]]))
    assert gradient.tolist() == [[1, 0, 1]]


def test_traced_faults_are_flagged(x64):
    values = np.array([[1, 2], [1, -2], [1, 2], [1, 2]], np.int32)
    best = jax.vmap(partial(ops.at_most, capacity=8))(values, np.array([3, 3, -1, 9], np.int32))
    assert best.valid.tolist() == [True, False, False, False]
    assert best.total.tolist() == [3, 0, 0, 0]
    assert not best.mask[1:].any()
    wide = np.array([1, 2**32 + 1] if x64 else [1, 2**31], np.int64 if x64 else np.uint32)
    for row in (values[1], wide):
        assert not jax.jit(partial(ops.reachable, capacity=8))(row).any()


@pytest.mark.parametrize(
    ("values", "target", "capacity", "error", "message"),
    [
        ([1, -2], 1, 8, ValueError, r"values\[1\] must lie in 0"),
        (np.array([2**32 + 3]), 1, 8, ValueError, r"values\[0\] must lie in 0"),
        ([1, 2**70], 1, 8, ValueError, r"values\[1\] must lie in 0"),
        ([1.0], 1, 8, TypeError, "values must be integers"),
        ([[1]], 1, 8, ValueError, "values must be one-dimensional"),
        ([1], 9, 8, ValueError, "target must lie in 0..8"),
        ([1], 1.0, 8, TypeError, "target must be integers"),
        ([1], 1, -1, ValueError, "capacity must lie in"),
        ([1], 1, 8.0, TypeError, "capacity"),
    ],
)
def test_concrete_faults_raise(values, target, capacity, error, message):
    with pytest.raises(error, match=message):
        ops.at_most(values, target, capacity=capacity)
