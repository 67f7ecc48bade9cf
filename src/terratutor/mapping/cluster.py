"""Working through jobs on a Dask cluster, whose workers see the same paths as this machine."""

import logging
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from terratutor import progress
from terratutor.errors import InputError
from terratutor.geo.grid import Grid
from terratutor.machine import cores
from terratutor.mapping.execution import Order
from terratutor.mapping.job import Job
from terratutor.mapping.pipeline import Pipeline, Plan
from terratutor.mapping.store import Store
from terratutor.mapping.tiling import Block
from terratutor.outputs import fingerprint

log = logging.getLogger(__name__)

_IN_FLIGHT = 2000
_opened = threading.local()


def run_on_cluster(orders: Sequence[Order], plan: Plan, store: Store, address: str, threads: int | None) -> None:
    """Each block is a task on one thread of a worker; so is the joining of each map."""
    with _client(address, threads) as client:
        from distributed import KilledWorker, as_completed

        if not client.nthreads():
            log.warning("The scheduler at %s has no worker yet; waiting for one.", address)
        total, done = sum(len(order.blocks) + 1 for order in orders), 0
        futures, running = _submit(client, orders, plan, store), as_completed(loop=client.loop)
        while done < total:
            while running.count() < _IN_FLIGHT and (future := next(futures, None)):
                running.add(future)
            try:
                next(running).result()
            except KilledWorker:
                raise ConnectionError(
                    f"Several workers of {address} died on the same block. Give each thread 1 GB of memory."
                ) from None
            done += 1
            progress.report("Mapping", done / total)


@contextmanager
def _client(address: str, threads: int | None) -> Iterator[Any]:
    try:
        from distributed import Client, LocalCluster
    except ImportError:
        raise InputError(f"--cluster {address} needs Dask. Install terratutor's `cluster` extra.") from None
    if address == "local":
        options = {"threads_per_worker": 1, "dashboard_address": None, "silence_logs": logging.CRITICAL}
        with (
            LocalCluster(n_workers=cores(threads), host="127.0.0.1", **options) as local,
            Client(local) as client,
        ):
            yield client
        return
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(f"No Dask scheduler answers at {address}. Start one, or give --cluster local.") from None
    with client:
        yield client


def _submit(client: Any, orders: Sequence[Order], plan: Plan, store: Store) -> Iterator[Any]:
    for order in orders:
        job, blocks = order.job, []
        for block in order.blocks:
            # A task carries only the sheets that it reads.
            around = job.model_grid.crop(block.window.grown(plan.tiling.overlap))
            near = replace(job, imagery=job.imagery.near(around))
            blocks.append(client.submit(_map_block, plan, store, near, block, order.paths, pure=False))
            yield blocks[-1]
        yield client.submit(_join, store, job.name, job.grid, order.paths, blocks, pure=False, priority=1)


def _map_block(plan: Plan, store: Store, job: Job, block: Block, paths: Mapping[str, Path]) -> None:
    if store.has_maps(job.name, paths) or store.has_block(job.name, block):  # Dask repeats a lost worker's tasks
        return
    key = fingerprint(plan.ensemble.identity(), plan.engines, plan.tiling)
    if getattr(_opened, "key", None) != key:
        _opened.pipeline, _opened.key = Pipeline(plan, threads=1), key
    for _ in store.map_blocks(_opened.pipeline, [(job, block)]):
        pass


def _join(store: Store, name: str, grid: Grid, paths: Mapping[str, Path], _blocks: object) -> None:
    store.write_maps(name, grid, paths, threads=1)
