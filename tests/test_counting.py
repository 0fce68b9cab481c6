"""The counting verbs, with each engine forced in turn, against brute force."""

import random
from collections import Counter

import numpy as np
import pytest

import jaxss
from jaxss._plan.counting import choice, engines, spectrum
from tests import oracle

MODES = ("exact", "at_most", "at_least")
SCALES = {
    "lists": [3, 40, 2**40, 2**59, 2**90],
    "few": [3, 40, 2**59, 2**90],
    "slabs": [3, 40, 2**40, 2**59, 2**90],
    "table": [3, 40, 2000],
}


def positions(bits):
    return tuple(index for index in range(bits.bit_length()) if bits >> index & 1)


def check_verbs(values, target, options):
    context = values, target, options
    expected = sorted(positions(bits) for *_, bits in oracle.matching(values, target, **options))
    held = Counter(index for subset in expected for index in subset)
    assert jaxss.count(values, target, **options) == len(expected), context
    assert jaxss.inclusion(values, target, **options) == [held[i] for i in range(len(values))], (
        context
    )
    assert sorted(jaxss.subsets(values, target, **options)) == expected, context
    if expected:
        drawn = jaxss.sample(values, target, 5, **options)
        assert drawn.shape == (5, len(values)) and drawn.dtype == bool
        assert {tuple(np.flatnonzero(mask)) for mask in drawn} <= set(expected), context
    else:
        with pytest.raises(ValueError, match="no subset matches"):
            jaxss.sample(values, target, 1, **options)


@pytest.fixture
def engine(request, monkeypatch):
    name, _, place = request.param.partition(" ")
    monkeypatch.setattr(engines, "ENGINES", {name: engines.ENGINES[name]})
    monkeypatch.setattr(spectrum, "ENGINES", {name: spectrum.ENGINES.get(name)})
    if name == "few":
        monkeypatch.setitem(engines.ENGINES, "lists", engines.lists)
        monkeypatch.setattr(choice, "CHEAP_SECONDS", 10)
    if place:
        monkeypatch.setattr(engines.table, "_place", lambda *_: getattr(engines.table, place))
    return name


@pytest.mark.parametrize(
    "engine", ["lists", "table on_host", "table on_devices", "few", "slabs"], indirect=True
)
def test_each_engine(engine):
    rng = random.Random(engine)
    for _ in range(600):
        scale = rng.choice(SCALES[engine])
        check_verbs(*oracle.random_question(rng, rng.randint(0, 9), scale, MODES))


@pytest.mark.parametrize("engine", ["lists", "table on_host", "table on_devices"], indirect=True)
def test_distribution(engine):
    rng = random.Random(1)
    for _ in range(150):
        values, _, options = oracle.random_question(
            rng, rng.randint(0, 9), rng.choice(SCALES[engine])
        )
        size = options.get("size")
        expected = Counter(total for total, *_ in oracle.matching(values, 0, "nearest", size))
        found = jaxss.distribution(values, size=size)
        assert list(zip(found.sums, found.counts, strict=True)) == sorted(expected.items())
