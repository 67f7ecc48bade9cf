"""Working through what is left of some jobs, in this process."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from terratutor import progress
from terratutor.mapping.job import Job
from terratutor.mapping.pipeline import Pipeline, Plan
from terratutor.mapping.store import Store
from terratutor.mapping.tiling import Block


@dataclass(frozen=True)
class Order:
    """A job, the blocks that it still lacks, and the file of each product."""

    job: Job
    blocks: Sequence[Block]
    paths: Mapping[str, Path]


def outstanding(jobs: Mapping[Job, Mapping[str, Path]], plan: Plan, store: Store) -> list[Order]:
    """What is left to do of some jobs, each given with the files of its outputs."""
    orders = []
    for job, files in jobs.items():
        paths = {product: files[product] for product in store.products}
        if not store.has_maps(job.name, paths):
            blocks = [block for block in job.blocks(plan.tiling) if not store.has_block(job.name, block)]
            orders.append(Order(job, blocks, paths))
    return orders


def run_here(orders: Sequence[Order], plan: Plan, store: Store, threads: int) -> None:
    def finish(order: Order) -> None:
        store.write_maps(order.job.name, order.job.grid, order.paths, threads)

    tasks = [(order.job, block) for order in orders for block in order.blocks]
    total = sum(block.tiles for _, block in tasks)
    waiting = {order.job: order for order in orders}
    if tasks:
        pipeline = Pipeline(plan, threads, few_tiles=total == 1)
        for done, tile in enumerate(store.map_blocks(pipeline, tasks), 1):
            progress.report("Mapping", done / total)
            # The last map waits until the network's memory is free.
            if tile.ends_block and tile.block == waiting[tile.job].blocks[-1] and done < total:
                finish(waiting.pop(tile.job))
        del pipeline
    for done, order in enumerate(waiting.values()):
        progress.report("Writing", done / len(waiting))
        finish(order)
    progress.report("Writing", 1)
