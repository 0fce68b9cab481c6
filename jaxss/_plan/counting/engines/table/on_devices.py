"""The table on the compiled kernel, with the primes shared out over the devices and the cores."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import jax
import numpy as np

from jaxss._cells import modular
from jaxss._host import bucket, cores
from jaxss._integers import Integers
from jaxss._plan.budget import IMPOSSIBLE, Cost, Meter
from jaxss._plan.counting.engines.table import moduli
from jaxss._plan.counting.engines.table.on_host import Readout
from jaxss._plan.counting.engines.table.windows import Effort, Windows
from jaxss._plan.threads import run_all

_CPU_BLOCK = 256
_ACCELERATOR_BLOCK = 2**16
_CELLS_A_CALL = 2**29
_MAX_CELLS = 2**30
_NO_ITEM = 2**30
# A share of the time to compile, which keeps small instances away from a compiler.
_SETUP_SECONDS = 0.002


def cost(effort: Effort, bits: float) -> Cost:
    if effort.table > _MAX_CELLS:
        return IMPOSSIBLE
    each = 1.2e-10 if effort.table < 2**22 else 3e-10
    a_prime = 5e-5 + 3e-8 * effort.runs + each * effort.cells + 3e-10 * effort.table
    memory = _worker_bytes(effort.table)
    seconds = _SETUP_SECONDS + 4e-10 * memory + moduli.prime_count(bits) * a_prime
    return Cost(seconds, memory + 100 * effort.runs)


def residues(
    windows: Windows, bits: float, readout: Readout, meter: Meter
) -> tuple[list[Integers], list[int]]:
    """The readouts, and their moduli."""
    primes, devices = moduli.primes_for(bits), jax.local_devices()
    on_cpu = devices[0].platform == "cpu"
    rows, width = windows.shape
    block = _CPU_BLOCK if on_cpu else min(bucket(width, _CPU_BLOCK, 4), _ACCELERATOR_BLOCK)
    stride = -(-width // block) * block + 2 * block
    plan, pauses = _plan(windows), _pauses(windows)
    readouts: dict[int, Integers] = {}

    def worker(device: Any, share: list[int]) -> Iterator[float]:
        own_plan = jax.device_put(plan, device)
        blank = np.zeros(_cells(rows * stride), np.uint32)
        buffers = jax.device_put((blank, blank), device, may_alias=False)
        for prime in share:
            for first, stop in pairwise(pauses):
                settings = np.array([first, stop, prime, rows, stride, windows.sized], np.int32)
                buffers = modular.advance(block, buffers, own_plan, settings)
                buffers[0].block_until_ready()
                yield 1 / len(primes) / (len(pauses) - 1)
            table = np.asarray(buffers[0])[: rows * stride].reshape(rows, stride)
            readouts[prime] = readout(table[:, block : block + width].view(np.int32))
            del table

    count = min(max(len(devices), cores() * on_cpu), len(primes))
    count = max(min(count, int(min(meter.memory, 2**60) // _worker_bytes(rows * stride))), 1)
    run_all([worker(devices[at % len(devices)], primes[at::count]) for at in range(count)], meter)
    return [readouts[prime] for prime in primes], primes


def _plan(windows: Windows) -> Integers:
    """A stacked `modular.Schedule`. An odd count of items ends in one that copies the table."""
    items, rows = len(windows.values), windows.stops.shape[1]
    plan = np.zeros((4, bucket((items + 1) * rows, 2**11, 16)), np.int32)
    values, lows, stops, totals = plan
    values[:items], values[items] = windows.values, _NO_ITEM
    totals[: items + 1] = np.minimum(windows.totals, 2**31 - 1)
    for flat, edges in ((lows, windows.lows), (stops, windows.stops)):
        flat[: (items + 1) * rows] = np.append(edges[1:], edges[-1]).clip(0, _MAX_CELLS)
    return plan


def _pauses(windows: Windows) -> list[int]:
    """Even counts of items, between which the kernel runs for a fraction of a second."""
    calls = windows.cells.cumsum() // _CELLS_A_CALL
    items = len(windows.values)
    return sorted({0, *((calls[1:] > calls[:-1]).nonzero()[0] & -2).tolist(), items + items % 2})


def _cells(used: float) -> int:
    return bucket(int(used), 2**16, 4) if used <= 2**22 else bucket(int(used), 2**23)


def _worker_bytes(cells: float) -> int:
    return 8 * _cells(cells)
