"""Long work on several threads, while the caller's thread stays free to be interrupted."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from jaxss._plan.budget import Meter

_TICK_SECONDS = 0.05


def run_all(workers: Sequence[Iterator[float]], meter: Meter) -> None:
    """Exhausts each worker on a thread. A worker yields often: the share of all work just done."""
    done = [0.0] * len(workers)
    abandoned = threading.Event()

    def run(index: int) -> None:
        for share in workers[index]:
            done[index] += share
            if abandoned.is_set():
                return

    with ThreadPoolExecutor(len(workers)) as pool:
        try:
            running = {pool.submit(run, index) for index in range(len(workers))}
            while running:
                finished, running = wait(running, _TICK_SECONDS, FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                meter.tick(min(sum(done), 1))
        finally:
            abandoned.set()
