"""Solves one batch over several processes. Start it once for each, with its own --process-id."""

import argparse
import os
from functools import partial
from pathlib import Path

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather
from jax.sharding import NamedSharding, PartitionSpec

from jaxss import ops

LOOPBACK = "127.0.0.1"
ITEMS, CAPACITY = 40, 10_000


def instances(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Every process makes the same batch. A real job would load only its own rows."""
    rng = np.random.default_rng(0)
    values = rng.integers(1, CAPACITY // 2, (count, ITEMS), np.int32)
    return values, rng.integers(0, CAPACITY, count, np.int32)


def solve(values: np.ndarray, targets: np.ndarray) -> ops.Selection:
    """Each device solves its own rows, and only the results travel between processes."""
    rows = NamedSharding(jax.make_mesh((jax.device_count(),), ("rows",)), PartitionSpec("rows"))

    def spread(array: np.ndarray) -> jax.Array:
        # Zeros are padding, so rows of them fill the batch up to a multiple of the devices.
        filler = np.zeros((-len(array) % jax.device_count(), *array.shape[1:]), array.dtype)
        padded = np.concatenate([array, filler])
        return jax.make_array_from_callback(padded.shape, rows, padded.__getitem__)

    best = jax.jit(jax.vmap(partial(ops.at_most, capacity=CAPACITY)))(
        *map(spread, (values, targets))
    )
    return jax.tree.map(lambda leaf: leaf[: len(values)], process_allgather(best, tiled=True))


def join(host: str, port: int, processes: int, process_id: int) -> None:
    address = f"{host}:{port}"
    os.environ.setdefault("no_grpc_proxy", host)
    jax.distributed.initialize(
        address,
        processes,
        process_id,
        cluster_detection_method="deactivate",
        coordinator_bind_address=address,  # By default it listens on every interface.
    )
    if host == LOOPBACK:
        keep_collectives_on_loopback()


def keep_collectives_on_loopback() -> None:
    """On CPUs they listen on the host name's address, and JAX has no public setting for that."""
    from jax._src import distributed, xla_bridge
    from jaxlib._jax import make_gloo_tcp_collectives

    gloo = make_gloo_tcp_collectives(distributed.global_state.client, hostname=LOOPBACK)
    client = partial(xla_bridge.make_cpu_client, gloo)
    xla_bridge.register_backend_factory("cpu", client, fail_quietly=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--process-id", type=int, required=True, help="from 0")
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--host", default=LOOPBACK, help="the address of process 0")
    parser.add_argument("--port", type=int, default=29500)
    parser.add_argument("--batch", type=int, default=10_001)
    parser.add_argument("--out", type=Path, default=Path("out/distributed_batch.npz"))
    options = parser.parse_args()
    if options.batch < 1 or not 0 <= options.process_id < options.processes:
        parser.error("--batch must be positive, and --process-id below --processes")
    join(options.host, options.port, options.processes, options.process_id)
    values, targets = instances(options.batch)
    best = solve(values, targets)
    if jax.process_index() == 0:
        options.out.parent.mkdir(parents=True, exist_ok=True)
        np.savez(options.out, total=best.total, mask=best.mask)
        hits = np.count_nonzero(best.total == targets)
        print(
            f"{hits} of {len(targets)} targets hit, on {jax.device_count()} devices: {options.out}"
        )


if __name__ == "__main__":
    main()
