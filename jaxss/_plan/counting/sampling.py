"""Matches drawn uniformly and independently."""

import numpy as np

from jaxss._integers import Mask
from jaxss._plan.budget import Cost, Meter
from jaxss._plan.counting import choice, engines
from jaxss._plan.counting.engines.job import NOTHING_MATCHES
from jaxss._plan.counting.tally import Demand
from jaxss._problem.question import Question

ADVICE = (
    "Pass size= if few items are involved, or decimals= to round; subsets() lists some matches."
)


def sample_of(question: Question, meter: Meter, num: int, rng: np.random.Generator) -> Mask:
    demand = Demand.of(question)
    entries = num * (len(demand.values) + 32)
    meter.charge(Cost(3e-8 * entries, 4 * entries), "Draw fewer samples at a time.")
    plans = ([choice.step_for(form, "sample", meter)] for form in choice.forms(demand))
    form, engine, cost, _ = choice.cheapest(plans, meter)[0]
    meter.charge(cost, ADVICE)
    if engine:
        masks = engines.ENGINES[engine].sample(form.tally, meter, num, rng)
    elif form.tally.holds_empty:
        masks = np.zeros((num, len(form.positions)), np.bool_)
    else:
        raise ValueError(NOTHING_MATCHES)
    return form.lift(masks, rng.integers(2, size=(num, len(form.free)), dtype=np.bool_))
