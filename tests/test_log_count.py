"""`ops.log_count` with its derivatives, and `ops.sample`."""

import math
from collections import namedtuple
from functools import cache, partial

import jax
import numpy as np
import pytest
from scipy import special, stats

from jaxss import ops

ROWS, ITEMS, CAPACITY = 200, 51, 600
QUICKLY = {"xla_backend_optimization_level": 0}
DIRECTION = np.cos(np.arange(ITEMS, dtype=np.float32))
Results = namedtuple("Results", "value gradient curvature drawn")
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


def random_batch(rows):
    """Zeros, oversized and barred items, logits of every scale, and some unreachable targets."""
    rng = np.random.default_rng(0)
    values = rng.integers(0, 8, (rows, 10)) * rng.choice([1, CAPACITY // 40], (rows, 1))
    targets = (values * (rng.random(values.shape) < 0.5)).sum(axis=1) + (rng.random(rows) < 0.1)
    values[rng.random(values.shape) < 0.03] = 2**31 - 1
    logits = rng.normal(size=values.shape) * rng.choice([0, 1, 1, 30, 1e4], (rows, 1))
    logits[rng.random(values.shape) < 0.03] = -np.inf
    return values, np.minimum(targets, CAPACITY), logits.astype(np.float32)


def log_count(values, target, logits, capacity=CAPACITY):
    return ops.log_count(values, target, capacity=capacity, logits=logits)


@cache
def program(form):
    """One compiled batch for each form, which most tests share."""

    def instance(key, values, target, logits):
        def score(logits):
            value, gradient = jax.value_and_grad(log_count, 2)(values, target, logits)
            return gradient @ DIRECTION, (value, gradient)

        curvature, (value, gradient) = jax.grad(score, has_aux=True)(logits)
        drawn = ops.sample(key, values, target, capacity=CAPACITY, logits=logits)
        return Results(value, gradient, curvature, drawn)

    shapes = (
        np.zeros((ROWS, ITEMS), np.int32),
        np.zeros(ROWS, np.int32),
        np.zeros((ROWS, ITEMS), "f"),
    )
    keys = jax.random.split(jax.random.key(0), ROWS)
    lowered = jax.jit(jax.vmap(instance)).lower(keys, *shapes)
    # The wide form's machine code for a CPU is not what users run.
    return partial(lowered.compile(QUICKLY if form == "wide" else None), keys)


def results(form, values, targets, logits):
    """The results for each instance. Its items are spread among zeros, over two segments."""
    rows, count = np.shape(values)
    places = np.linspace(0, ITEMS - 1, count).astype(int)
    arguments = np.zeros((ROWS, ITEMS), np.int32), np.ones((ROWS, ITEMS), np.float32)
    arguments[0][:rows, places], arguments[1][:rows, places] = values, logits
    batch = program(form)(arguments[0], np.resize(targets, ROWS).astype(np.int32), arguments[1])
    batch = jax.device_get(batch)
    assert not batch.gradient[arguments[0] == 0].any()
    assert not batch.drawn.mask[arguments[0] == 0].any()
    return [
        jax.tree.map(lambda x, row=row: x[row, places] if x.ndim == 2 else x[row], batch)
        for row in range(rows)
    ]


def test_against_brute_force(form):
    batch = random_batch(ROWS)
    found = results(form, *batch)
    assert 0 < sum(result.value == -np.inf for result in found) < ROWS / 2
    for result, *instance in zip(found, *batch, strict=True):
        expected, masks, chances = by_brute_force(*instance)
        assert result.value == pytest.approx(expected, rel=1e-6, abs=1e-6)
        np.testing.assert_allclose(result.gradient, chances @ masks, atol=1e-5)
        centred = masks - chances @ masks
        along = DIRECTION[np.linspace(0, ITEMS - 1, 10).astype(int)]
        np.testing.assert_allclose(
            result.curvature, centred.T * chances @ centred @ along, atol=1e-5
        )
        assert result.drawn.valid == bool(len(masks))
        if len(masks):
            assert result.drawn.total == instance[1]
            assert chances[(masks == result.drawn.mask).all(axis=1)].sum() > 1e-6
        else:
            assert not result.drawn.mask.any()


def test_many_items_against_float64(form):
    rng = np.random.default_rng(0)
    values, logits = rng.integers(1, 20, ITEMS), 20 * rng.standard_normal(ITEMS, np.float32)
    targets = [9, values.sum() // 3, values.sum() - 9]
    for result, target in zip(results(form, [values] * 3, targets, logits), targets, strict=True):
        expected = by_logaddexp(values, target, logits)
        assert result.value == pytest.approx(expected, rel=1e-6)
        assert result.drawn.mask @ values == target
        without = [
            by_logaddexp(np.delete(values, at), target, np.delete(logits, at))
            for at in range(ITEMS)
        ]
        np.testing.assert_allclose(result.gradient, -np.expm1(without - expected), atol=1e-5)


@pytest.mark.parametrize("first", [1e9, 3e38, np.inf, -1e9, -3e38, -np.inf])
def test_a_logit_that_forces_or_bars_an_item_leaves_the_others_exact(first):
    values, logits = np.array([3, 1, 2, 3, 2, 1]), np.array([first, 2, -1, 0.5, 3, 0])
    [result] = results("serial", [values], [6], logits)
    expected, masks, chances = by_brute_force(values[1:], 3 if first > 0 else 6, logits[1:])
    assert result.value == pytest.approx(max(first, 0) + expected, rel=1e-6)
    np.testing.assert_allclose(result.gradient, [first > 0, *chances @ masks], atol=1e-6)
    assert np.isfinite(result.curvature).all()


def test_traced_faults():
    values = [[1, 2], [1, -2], [1, 2], [1, 2], [3, 0]]
    logits = [[0, 0], [0, 0], [0, 0], [0, np.nan], [0, np.nan]]
    found = results("serial", values, [3, 3, CAPACITY + 1, 3, 3], logits)
    np.testing.assert_array_equal([x.value for x in found], [0, np.nan, np.nan, np.nan, 0])
    assert [x.gradient.tolist() for x in found] == [[1, 1], [0, 0], [0, 0], [0, 0], [1, 0]]
    assert [x.drawn.valid for x in found] == [True, False, False, False, True]


def test_forward_mode_and_the_third_order():
    """Along a direction, the derivatives are the cumulants of the subset's score."""
    values, logits = np.array([1, 2, 3, 0, 2, 1, 3]), np.linspace(-1, 1, 7, dtype=np.float32)
    _, masks, chances = by_brute_force(values, 6, logits)
    scores = masks @ DIRECTION[:7]

    def slope(step):
        def along(step):
            return log_count(values, 6, logits + step * DIRECTION[:7], 8)

        return jax.jvp(along, [step], [1.0])[1]

    both = jax.jit(lambda step: (slope(step), jax.grad(jax.grad(slope))(step)))
    first, third = both.lower(0.0).compile(QUICKLY)(0.0)
    assert first == pytest.approx(chances @ scores, rel=1e-5)
    assert third == pytest.approx(chances @ (scores - chances @ scores) ** 3, rel=1e-4)


def test_huge_counts_and_far_tails():
    """C(2000, 1000) is 10^600, and at a tilt of 30 the last target has a chance of 10^-25000."""
    ones, targets = np.ones(2000, int), np.array([1000, 1, 1999, 2000, 0, 40])
    exact = np.array([math.log(math.comb(2000, size)) for size in targets.tolist()])
    every_target = jax.jit(jax.vmap(partial(log_count, capacity=2000), (None, 0, None)))
    gradient = jax.jit(jax.grad(partial(log_count, capacity=2000), 2))
    for tilt in (0.0, 30.0):
        values = every_target(ones, targets, tilt * ones)
        np.testing.assert_allclose(values, exact + tilt * targets, rtol=1e-6)
        for target in targets:
            np.testing.assert_allclose(
                gradient(ones, target, tilt * ones), target / 2000, rtol=1e-4
            )


def test_samples_fit_the_distribution(form):
    values, bits = np.array([1, 2, 3, 4, 6, 0, 1, 2, 5, 3]) * 50, 2 ** np.arange(10)
    keys = jax.random.split(jax.random.PRNGKey(1), 20_000)

    @jax.jit
    @partial(jax.vmap, in_axes=(0, None))
    def draw(key, logits):
        return ops.sample(key, values, 500, capacity=CAPACITY, logits=logits).mask

    for logits in (np.zeros(10), np.linspace(-1, 1, 10)):
        _, masks, chances = by_brute_force(values, 500, logits)
        counts = np.bincount(np.asarray(draw(keys, logits)) @ bits, minlength=1024)[masks @ bits]
        assert counts.sum() == len(keys)
        assert stats.chisquare(counts, len(keys) * chances).pvalue > 1e-3


def test_a_shared_table_gives_the_same_samples():
    values, targets = np.arange(ITEMS) % 20, np.array([30, 250, 500])
    own = [result.drawn.mask for result in results("serial", [values] * 3, targets, 0)]
    keys = jax.random.split(jax.random.key(0), ROWS)[:3]
    shared = jax.vmap(lambda key, target: ops.sample(key, values, target, capacity=CAPACITY).mask)
    assert (jax.jit(shared)(keys, targets) == np.array(own)).all()


def test_no_items_in_64_bit_mode():
    with jax.enable_x64(True):
        found = [log_count([], target, np.zeros(0), 1) for target in (0, 1)]
    assert (found, found[0].dtype) == ([0, -np.inf], np.float32)


def test_concrete_faults():
    with pytest.raises(ValueError, match="logits must have the shape of values"):
        log_count([1, 2], 3, [0.0])
    with pytest.raises(TypeError, match="logits must be real"):
        log_count([1, 2], 3, [True, False])
    with pytest.raises(ValueError, match="target must lie in 0"):
        ops.sample(jax.random.key(0), [1, 2], 9, capacity=8)
