"""The host's CPU: its cores, and arrays that live there whatever JAX's default device is."""

import os
from typing import Any

import jax


def cores() -> int:
    usable = getattr(os, "sched_getaffinity", None)
    return len(usable(0)) if usable else os.cpu_count() or 1


def on_cpu(tree: Any) -> Any:
    """Kernels that take one small step after another are slower on an accelerator."""
    return jax.device_put(tree, jax.local_devices(backend="cpu")[0])


def bucket(size: int, smallest: int, growth: int = 2) -> int:
    """Rounds a size up to one of a few, so that nearby sizes share a compiled program."""
    while smallest < size:
        smallest *= growth
    return smallest
