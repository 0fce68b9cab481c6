"""`ops.log_count` with its derivatives, and `ops.sample`."""

import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

from jaxss import ops

SUBSETS = (np.arange(2**10)[:, None] >> np.arange(10)) & 1


def by_brute_force(values, target, logits):
    """The log-count, the matching subsets and the chance of each."""
    every = SUBSETS[: 2 ** len(values), : len(values)]
    barred = (values == 0) | (logits == -np.inf)
    masks = every[(every @ values.astype(np.int64) == target) & (every @ barred == 0)]
    scores = masks @ np.where(barred, 0, logits).astype(np.float64)
    if not len(masks):
        return -np.inf, masks, scores
    return special.logsumexp(scores), masks, special.softmax(scores)


def by_logaddexp(values, target, logits):
    row = np.append(0, np.full(target, -np.inf))
    for value, logit in zip(values.tolist(), logits.tolist(), strict=True):
        row[value:] = np.logaddexp(row[value:], row[:-value] + logit)
    return row[target]


def random_batch(rows, capacity):
    """Zeros, oversized and barred items, logits of every scale, and some unreachable targets."""
    rng = np.random.default_rng(capacity)
    values = rng.integers(0, 8, (rows, 10)) * rng.choice([1, capacity // 40], (rows, 1))
    targets = (values * (rng.random(values.shape) < 0.5)).sum(axis=1) + (rng.random(rows) < 0.1)
    values[rng.random(values.shape) < 0.03] = 2**31 - 1
    logits = rng.normal(size=values.shape) * rng.choice([0, 1, 1, 30, 1e4], (rows, 1))
    logits[rng.random(values.shape) < 0.03] = -np.inf
    targets = np.minimum(targets, capacity)
    return values.astype(np.int32), targets.astype(np.int32), logits.astype(np.float32)


def log_count(capacity, values, target, logits):
    return ops.log_count(values, target, capacity=capacity, logits=logits)


def with_gradient(capacity):
    return jax.value_and_grad(partial(log_count, capacity), 2)


@pytest.mark.parametrize("capacity", [40, 1_000])
def test_value_gradient_and_samples_against_brute_force(capacity, form):
    batch = random_batch(300, capacity)

    def everything(key, values, target, logits):
        drawn = ops.sample(key, values, target, capacity=capacity, logits=logits)
        return *with_gradient(capacity)(values, target, logits), drawn

    alone = np.asarray(jax.vmap(partial(log_count, capacity))(*batch))
    keys = jax.random.split(jax.random.key(0), 300)
    value, gradient, drawn = jax.device_get(jax.vmap(everything)(keys, *batch))
    assert 0 < np.isinf(value).sum() < 100
    for row, instance in enumerate(zip(*batch, strict=True)):
        expected, masks, chances = by_brute_force(*instance)
        assert [alone[row], value[row]] == pytest.approx([expected] * 2, rel=1e-6, abs=1e-6)
        np.testing.assert_allclose(gradient[row], chances @ masks, atol=1e-5)
        assert drawn.valid[row] == bool(len(masks))
        if len(masks):
            assert drawn.total[row] == instance[1]
            assert chances[(masks == drawn.mask[row]).all(axis=1)].sum() > 1e-6
        else:
            assert not drawn.mask[row].any()


def test_the_hessian_is_the_covariance(form):
    batch = random_batch(40, 600)
    hessians = jax.jit(jax.vmap(jax.jacrev(jax.grad(partial(log_count, 600), 2), 2)))(*batch)
    for hessian, *instance in zip(np.asarray(hessians), *batch, strict=True):
        _, masks, chances = by_brute_force(*instance)
        centred = masks - chances @ masks
        np.testing.assert_allclose(hessian, centred.T * chances @ centred, atol=1e-5)


def test_forward_mode_and_the_third_order():
    """Along a direction, the derivatives are the cumulants of the subset's score."""
    values, logits = np.array([1, 2, 3, 0, 2, 1, 3]), np.linspace(-1, 1, 7, dtype=np.float32)
    direction = np.array([1, -2, 0.5, 9, 0, 3, 1], np.float32)
    _, masks, chances = by_brute_force(values, 6, logits)
    mean = chances @ masks @ direction
    centred = masks @ direction - mean

    def along(step):
        return log_count(8, values, 6, logits + step * direction)

    assert jax.jvp(along, [0.0], [1.0])[1] == pytest.approx(mean, rel=1e-5)
    assert jax.jacfwd(jax.grad(along))(0.0) == pytest.approx(chances @ centred**2, rel=1e-5)
    third = jax.jit(jax.grad(jax.grad(jax.grad(along))))(0.0)
    assert third == pytest.approx(chances @ centred**3, rel=1e-4)


def test_huge_counts_and_far_tails(form):
    """C(2000, 1000) is 10^600, and the tilt of the last row puts the target 10^-25000 out."""
    targets, tilts = np.array([1000, 1, 1999, 2000, 0, 40]), np.array([0, 0, 0, 0, 5, 30.0])
    logits = np.repeat(tilts[:, None], 2000, axis=1)
    value, gradient = jax.vmap(with_gradient(2000), (None, 0, 0))(
        np.ones(2000, int), targets, logits
    )
    exact = [math.log(math.comb(2000, size)) for size in targets.tolist()] + tilts * targets
    np.testing.assert_allclose(value, exact, rtol=1e-6)
    np.testing.assert_allclose(gradient, np.repeat(targets[:, None] / 2000, 2000, 1), rtol=1e-4)


def test_many_segments_of_mixed_values(form):
    rng = np.random.default_rng(0)
    values, logits = rng.integers(1, 40, 150, np.int32), 20 * rng.standard_normal(150, np.float32)
    total = int(values.sum())
    targets = np.array([25, total // 3, total - 25], np.int32)
    value, gradient = jax.vmap(with_gradient(total), (None, 0, None))(values, targets, logits)
    shared = jax.vmap(partial(log_count, total), (None, 0, None))(values, targets, logits)
    drawn = jax.vmap(partial(ops.sample, jax.random.key(0), values, capacity=total, logits=logits))
    assert (drawn(targets).mask @ values == targets).all()
    for row, target in enumerate(targets.tolist()):
        expected = by_logaddexp(values, target, logits)
        assert [value[row], shared[row]] == pytest.approx([expected] * 2, rel=1e-6)
        for item in range(0, 150, 13):
            without = by_logaddexp(np.delete(values, item), target, np.delete(logits, item))
            assert gradient[row, item] == pytest.approx(-math.expm1(without - expected), abs=1e-5)


def test_a_logit_that_forces_or_bars_an_item_leaves_the_others_exact():
    values, mild = np.array([3, 1, 2, 3, 2, 1]), np.array([0, 2, -1, 0.5, 3, 0], np.float32)
    for first, rest in [(1e9, 3), (3e38, 3), (np.inf, 3), (-1e9, 6), (-3e38, 6), (-np.inf, 6)]:
        value, gradient = with_gradient(8)(values, 6, np.append(np.float32(first), mild[1:]))
        expected, masks, chances = by_brute_force(values[1:], rest, mild[1:])
        assert value == pytest.approx(max(first, 0) + expected, rel=1e-6)
        np.testing.assert_allclose(gradient, [first > 0, *chances @ masks], atol=1e-6)


def test_samples_fit_the_distribution(form):
    values = np.array([1, 2, 3, 4, 6, 0, 1, 2, 5, 3], np.int32) * 50
    keys = jax.random.split(jax.random.key(1), 20_000)
    for logits in (np.zeros(10), np.linspace(-1, 1, 10)):
        drawn = jax.vmap(
            partial(ops.sample, values=values, target=500, capacity=600, logits=logits)
        )
        _, masks, chances = by_brute_force(values, 500, logits)
        bits = 2 ** np.arange(10)
        counts = np.bincount(np.asarray(drawn(keys).mask) @ bits, minlength=1024)[masks @ bits]
        assert counts.sum() == len(keys)
        assert stats.chisquare(counts, len(keys) * chances).pvalue > 1e-3


def test_a_key_gives_one_sample_however_it_is_batched():
    values, keys = np.arange(1, 61, dtype=np.int32), jax.random.split(jax.random.PRNGKey(2), 3)

    def mask(key, values):
        return ops.sample(key, values, 700, capacity=900).mask

    expected = np.stack([mask(key, values) for key in keys])
    nested = jax.vmap(jax.vmap(mask, (0, None)), (None, 0))(keys, np.stack([values, values]))
    assert (nested == expected[None]).all()
    assert len(np.unique(expected, axis=0)) == 3


def test_a_score_function_gradient_flows_around_a_sample():
    def log_chance(logits):
        mask = ops.sample(jax.random.key(0), [2, 2, 3], 5, capacity=8, logits=logits).mask
        return (mask * logits).sum() - log_count(8, [2, 2, 3], 5, logits)

    assert sorted(jax.grad(log_chance)(jnp.zeros(3)).tolist()) == [-0.5, 0, 0.5]


def test_types_and_no_items(x64):
    value, gradient = with_gradient(8)([2, 2, 3], 5, jnp.zeros(3))
    assert (value.dtype, gradient.dtype) == (jnp.float32, jnp.zeros(3).dtype)
    assert [ops.log_count([], target, capacity=1) for target in (0, 1)] == [0, -np.inf]


def test_faults():
    values = np.array([[1, 2], [1, -2], [1, 2], [1, 2], [3, 0]], np.int32)
    logits = np.array([[0, 0], [0, 0], [0, 0], [0, np.nan], [0, np.nan]], np.float32)
    targets = np.array([3, 3, 9, 3, 3], np.int32)
    value, gradient = jax.vmap(with_gradient(8))(values, targets, logits)
    np.testing.assert_array_equal(value, [0, np.nan, np.nan, np.nan, 0])
    assert gradient.tolist() == [[1, 1], [0, 0], [0, 0], [0, 0], [1, 0]]
    with pytest.raises(ValueError, match="logits must have the shape of values"):
        log_count(8, [1, 2], 3, [0.0])
    with pytest.raises(TypeError, match="logits must be real"):
        log_count(8, [1, 2], 3, [True, False])
    with pytest.raises(ValueError, match="target must lie in 0"):
        ops.sample(jax.random.key(0), [1, 2], 9, capacity=8)
