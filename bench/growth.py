"""The time and the memory of one call, at three sizes of input."""

import ctypes
import re
import statistics
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from bench.report import milliseconds, significant
from bench.worker import timed

Call = Callable[[], Any]

WARM_SECONDS = 0.05
VISIBLE_BYTES = 2**20
"""Less than this is lost in the allocator's own slack."""


class Sample(NamedTuple):
    first: float
    warm: float
    bytes: int | None


def resident_bytes(field: str) -> int:
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def restart_peak() -> int | None:
    """Returns freed memory, and starts this process's peak afresh. None unless on GNU/Linux."""
    with suppress(OSError, AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        return resident_bytes("VmRSS")
    return None


def sample(call: Call) -> Sample:
    """The memory is what a warm call adds at its peak, so it leaves out the compiler's."""
    first = timed(call)[0]
    before = restart_peak()
    times = [timed(call)[0]]
    added = before and max(0, resident_bytes("VmHWM") - before)
    while sum(times) < WARM_SECONDS:
        times.append(timed(call)[0])
    return Sample(first, statistics.median(times), added)


def sizes(usual: int) -> tuple[int, int, int]:
    return min(10, usual // 5), usual, 10 * usual


def row(
    name: str, n: int, samples: list[Sample], due: int, ways: dict[str, float]
) -> dict[str, Any]:
    """`due` is the growth in time that the function's docstring allows."""
    _, usual, large = samples
    cells = [f"{milliseconds(first)} / {milliseconds(warm)}" for first, warm, _ in samples]
    memory = ""
    if large.bytes is not None:
        memory = significant(large.bytes / 2**20) if large.bytes >= VISIBLE_BYTES else "< 1"
        if usual.bytes >= VISIBLE_BYTES:
            memory += f" (x{large.bytes / usual.bytes:.1f})"
    return {
        "function": name,
        "n": f"{n:,}",
        **dict(zip(("small: first / warm", "at n", "at 10 n"), cells, strict=True)),
        "time x (due)": f"{large.warm / usual.warm:.1f} ({due})",
        "MiB at 10 n": memory,
        "other ways at n": ", ".join(f"{way} {milliseconds(x)}" for way, x in ways.items()),
    }
