"""Every public function and command, on 10 items or fewer, on a usual n, and on 10 n.

Values are uniform below 1,000. Host functions get a list, with the sum of a quarter as the target.
Traceable functions get a NumPy array outside `jit`, and keep their static size as n grows. Under
"other ways", vmap is for each instance of 16. Each run of a command is a new process, and its
second run finds the compile cache filled. Left out are functions with no size to grow, such as the
policies, and training over many seeds, which the accelerator suite times.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bench import growth
from bench.worker import timed

BATCH, CAPACITY, WIDTH = 16, 10_000, 64

COMMAND = """
import sys
from bench.growth import resident_bytes, restart_peak
from jaxss._cli.main import main
before = restart_peak()
status = main()
print(resident_bytes("VmHWM") - before if before else -1, file=sys.stderr)
sys.exit(status)
"""


class Subject(NamedTuple):
    name: str
    call: Callable[[Any, Any], Any]
    """Of the values and a target."""
    n: int
    due: int = 10
    ways: tuple[str, ...] = ("list", "NumPy", "pandas", "JAX", "floats", "Decimal")
    """The first is taken at all three sizes."""


def values_of(n):
    return np.random.default_rng(n).integers(1, 1000, n, np.int32)


def called(subject, way, n):
    import jax
    import pandas as pd

    values = values_of(n)
    target = int(values[: n // 4].sum())
    if "jit" in subject.ways:
        target = min(target, CAPACITY)
    if way == "jit":
        return partial(jax.jit(subject.call), *jax.device_put((values, target)))
    if way == "vmap":
        batch = np.stack([np.roll(values, by) for by in range(BATCH)]), np.full(BATCH, target)
        return partial(jax.jit(jax.vmap(subject.call)), *jax.device_put(batch))
    if way == "floats":
        return partial(subject.call, values / 100, target / 100)
    if way == "Decimal":
        *amounts, target = (Decimal(cents) / 100 for cents in [*values.tolist(), target])
        return partial(subject.call, amounts, target)
    as_way = {"list": np.ndarray.tolist, "NumPy": np.asarray, "pandas": pd.Series}
    return partial(subject.call, as_way.get(way, jax.device_put)(values), target)


def verbs():
    import jaxss

    yield Subject("solve", jaxss.solve, 10_000)
    yield Subject("solve nearest", partial(jaxss.solve, mode="nearest"), 10_000)
    yield Subject("solve fewest", partial(jaxss.solve, fewest=True), 10_000)
    yield Subject("solve size", lambda x, t: jaxss.solve(x, t, size=len(x) // 4), 10_000)
    yield Subject("solve epsilon", partial(jaxss.solve, mode="at_most", epsilon=0.01), 10_000)
    # A count's cost is n, times the target, times the digits of the answer.
    yield Subject("count", jaxss.count, 100, 1000)
    yield Subject("inclusion", jaxss.inclusion, 50, 1000)
    yield Subject("distribution", lambda x, _: jaxss.distribution(x), 50, 1000)
    yield Subject("sample, 10", partial(jaxss.sample, num=10), 50, 1000)
    yield Subject("subsets, 10", lambda x, t: list(islice(jaxss.subsets(x, t), 10)), 1000)
    yield Subject("estimate", jaxss.estimate, 10_000)
    for method in ("saddlepoint", "normal", "irwin_hall", "chi_square"):
        yield Subject(f"estimate {method}", partial(jaxss.estimate, method=method), 1000)
    yield Subject("estimate kde", partial(jaxss.estimate, method="kde"), 50, 100)


def statistics():
    from jaxss import estimators

    yield Subject("by_size", estimators.by_size, 1000)
    yield Subject("smallest_size", estimators.smallest_size, 1000)
    yield Subject("histogram", lambda x, t: estimators.histogram(x, len(x) // 4, [0, t]), 1000)
    yield Subject("moments", lambda x, _: estimators.moments(x, len(x) // 4), 1000)
    yield Subject("berry_esseen", lambda x, _: estimators.berry_esseen(x, len(x) // 4), 1000)
    yield Subject("jensen_shannon", lambda x, _: estimators.jensen_shannon(x, x[::-1]), 1000)


def traceable():
    import jax

    from jaxss import online, ops, rnn

    key, policy, sized = jax.random.key(0), online.rla(), {"capacity": CAPACITY}

    def gradient(values, target):
        log_count = partial(ops.log_count, values, target, **sized)
        return jax.grad(lambda logits: log_count(logits=logits))(np.zeros(len(values), np.float32))

    game = {"capacity": 1000, "prediction": 500}
    calls = {
        "ops.reachable": lambda x, _: ops.reachable(x, **sized),
        "ops.at_most": partial(ops.at_most, **sized),
        "ops.approximate": partial(ops.approximate, cells=WIDTH),
        "ops.log_count": partial(ops.log_count, **sized),
        "its gradient": gradient,
        "ops.sample": partial(ops.sample, key, **sized),
        "rnn.ss_nn": lambda x, _: rnn.ss_nn(x, capacity=WIDTH),
        "rnn.ss_nn fused": lambda x, _: rnn.ss_nn(x, capacity=CAPACITY, fused=True),
        "rnn.ass_nn": lambda x, _: rnn.ass_nn(x, width=WIDTH),
        "rnn.ass_nn fused": lambda x, _: rnn.ass_nn(x, width=WIDTH, fused=True),
        "rnn.ass_nn_subset": partial(rnn.ass_nn_subset, width=WIDTH),
        "online.ratio": lambda x, _: online.ratio(policy, x, **game),
        "online.run": lambda x, _: online.run(key, policy, x, **game),
        "online.truth": lambda x, _: online.truth(policy, x, **game),
    }
    for name, call in calls.items():
        yield Subject(name, call, 100, ways=("NumPy", "list", "pandas", "JAX", "jit", "vmap"))


def measured(subject):
    usual, *others = subject.ways
    samples = [growth.sample(called(subject, usual, n)) for n in growth.sizes(subject.n)]
    ways = {way: growth.sample(called(subject, way, subject.n)).warm for way in others}
    if "vmap" in ways:
        ways["vmap"] /= BATCH
    return growth.row(subject.name, subject.n, samples, subject.due, ways)


def by_own_size():
    """Functions whose size is not a count of values: `(name, usual n, due, call of n)`."""
    import jaxss
    from jaxss import adversary, online, rnn

    policy = online.rla()

    def rows(n):
        return np.random.default_rng(n).integers(1, 100, (n, 20))

    def stream(n):
        items = values_of(n).tolist()
        return lambda: list(map(online.Stream(policy, capacity=10**6, prediction=500).offer, items))

    def cell(step, state):
        return lambda n: partial(step, state(n), 3)

    yield "solve_batch, n rows", 1000, 10, lambda n: partial(jaxss.solve_batch, rows(n), 500)
    yield "rnn.ss_cell, n wide", 100, 100, cell(rnn.ss_cell, lambda n: (np.arange(n) == 1) * 1)
    yield "rnn.ass_cell, n wide", 100, 100, cell(rnn.ass_cell, lambda n: np.zeros(n, int))
    yield "online.Stream", 100, 10, stream
    learn = partial(online.learn_prediction, policy, capacity=200)
    yield "learn_prediction, n rows", 100, 10, lambda n: partial(learn, rows(n))
    worst = partial(online.worst_case, policy, length=3, capacity=10)
    yield "worst_case, n sizes", 10, 1000, lambda n: partial(worst, sizes=(1, n))
    yield "train, n epochs", 100, 10, lambda n: partial(adversary.train, policy, epochs=n)


def command(verb, usual, due):
    def run(path, target, folder):
        arguments = [sys.executable, "-c", COMMAND, verb, "--file", path, "--target", target]
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": folder}
        done = subprocess.run(arguments, env=environment, capture_output=True)
        assert done.returncode <= 1, done.stderr
        return int(done.stderr.splitlines()[-1])

    samples = []
    for n in growth.sizes(usual):
        with tempfile.TemporaryDirectory() as folder:
            values, path = values_of(n), Path(folder, "invoices.csv")
            lines = (f"INV-{at},{cents / 100:.2f}\n" for at, cents in enumerate(values.tolist()))
            path.write_text("Invoice,Amount\n" + "".join(lines))
            call = partial(run, path, f"{values[: n // 4].sum() / 100:.2f}", folder)
            first, (warm, added) = timed(call)[0], timed(call)
        samples.append(growth.Sample(first, warm, None if added < 0 else added))
    return growth.row(f"jaxss {verb} --file", usual, samples, due, {})


def measurements():
    """Each row's name, and the call that measures it."""

    def own(name, usual, due, call_of):
        samples = [growth.sample(call_of(n)) for n in growth.sizes(usual)]
        return growth.row(name, usual, samples, due, {})

    for subject in chain(verbs(), statistics(), traceable()):
        yield subject.name, partial(measured, subject)
    for entry in by_own_size():
        yield entry[0], partial(own, *entry)
    for entry in (("solve", 10_000, 10), ("count", 100, 1000), ("estimate", 10_000, 10)):
        yield f"jaxss {entry[0]}", partial(command, *entry)


def figures():
    for _, measure in measurements():
        yield measure()
