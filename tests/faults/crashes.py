"""Scenarios in which workers die, freeze, come and go. Each takes a rig and a number of rounds."""

import asyncio
import signal

from aiokafka import AIOKafkaProducer

from tests.faults import feed
from tests.faults.processes import until
from tests.faults.rig import crc32


async def killed_at_random(rig, rounds):
    """kill -9 at random moments, of workers with no tripwires and default checkpointing."""
    workers = [rig.worker(), rig.worker()]
    async with rig.under_load():
        for _ in range(5 * rounds):
            await rig.caught_up()
            await asyncio.sleep(rig.random.uniform(0, 1))
            rig.kill(workers.pop(rig.random.randrange(2)))
            workers.append(rig.worker())
        await asyncio.gather(*(worker.ready() for worker in workers))


async def killed_just_after_a_commit(rig, rounds):
    """The successor is already running, and must find that commit in the state it restores."""
    worker = rig.wired_worker()
    async with rig.under_load():
        for _ in range(2 * rounds):
            successor = await rig.wired_worker().ready()
            await rig.caught_up()
            await rig.trip(worker, "after_commit")
            worker = successor


async def changelog_ends_in_a_transaction(rig, rounds):
    """Restores from a changelog that ends in a commit, an abort and an open transaction."""
    async with rig.under_load():
        for ending in ["commit", "abort", "open"] * rounds:
            worker = await rig.wired_worker().ready()
            await rig.caught_up()
            await rig.trip(worker, "after_commit" if ending == "commit" else "before_commit")
            if ending == "abort":
                fence = f"{rig.checkpoints_topic}-0"
                async with rig.kafka.client(AIOKafkaProducer, transactional_id=fence):
                    pass
        await rig.wired_worker().ready()


async def rebalanced_while_restoring(rig, rounds):
    """Four workers start a second apart, each taking longer than that to restore."""
    rig.records = feed.records(0, matches=1500)
    first = rig.wired_worker()
    await rig.send(15_000)
    await rig.caught_up()
    rig.kill(first)
    async with rig.under_load():
        for _ in range(rounds - 1):
            await rig.trip(rig.wired_worker(), "restoring")
        workers = []
        for _ in range(4):
            workers.append(rig.wired_worker(RESTORE_DELAY="3"))
            await workers[-1].logged("assigned")
            rig.faults += len(workers) > 1
        await asyncio.gather(*(worker.ready() for worker in workers))

        async def shared_evenly():
            return [await worker.metric("partitions") for worker in workers] == [1] * 4

        await until(shared_evenly, "each worker to serve one partition")


async def alert_then_silence(rig, rounds):
    """The last record raises an alert: it commits with no further input, and only once."""
    for number, point in enumerate(["before_commit", None] * rounds):
        worker = await rig.wired_worker().ready()
        await rig.send(500)
        await rig.caught_up()
        last = feed.arbitrage(f"last-{number}", feed.START_MS + (number + 1) * 500 * feed.STEP_MS)
        if point:
            await asyncio.gather(rig.trip(worker, "alerts_sent"), rig.produce([last]))
            worker = rig.wired_worker()
        else:
            await rig.produce([last])

        async def committed(key=last[0]):
            return any(each.key == key for each in await rig.kafka.read(rig.settings.alerts_topic))

        await until(committed, "the alert")
        rig.kill(worker)
    await rig.wired_worker().ready()


async def silent_around_a_kill(rig, rounds):
    """The feed falls silent with timers pending. The worker dies before they go off, or with their
    alerts uncommitted, or stops cleanly. With no further input, its successor must announce all."""
    rig.set_lives(grace_ms=1500, ttl_ms=2500)
    worker = await rig.wired_worker().ready()
    for number, ending in enumerate(["pending", "uncommitted", "saved"] * rounds):
        await rig.send(500)
        ts = feed.time_of(next(rig.records)[1])
        sending = rig.produce(feed.last_words(f"silent-{number}", ts))
        if ending == "uncommitted":
            await asyncio.gather(rig.trip(worker, "expiry_sent"), sending)
        else:
            await sending
            await rig.caught_up()
            if ending == "pending":
                rig.kill(worker)
            else:
                await worker.stop()
        worker = rig.wired_worker()
        await rig.announced(f"silent-{number}")


async def frozen_with_output_in_hand(rig, rounds):
    """A worker freezes past its session, inside a transaction or about to begin one, and wakes."""
    async with rig.under_load():
        for point in ["between_transactions", "alerts_sent"] * rounds:
            zombie = await rig.wired_worker().ready()
            await rig.trip(zombie, point, signal.SIGSTOP)
            successor = await rig.wired_worker().ready()
            await rig.caught_up()
            zombie.thaw()
            await zombie.logged("assigned", len(zombie.events("assigned")) + 1)
            await rig.caught_up()
            await asyncio.gather(zombie.stop(), successor.stop())
        await rig.wired_worker().ready()


async def frozen_before_fencing(rig, rounds):
    """A worker freezes once assigned, so that on waking it fences the rightful owner."""
    async with rig.under_load():
        for _ in range(rounds):
            zombie = rig.wired_worker()
            await rig.trip(zombie, "before_fencing", signal.SIGSTOP)
            owner = await rig.wired_worker().ready()
            await rig.caught_up()
            zombie.thaw()
            await zombie.logged("assigned", 2)
            await asyncio.gather(zombie.ready(), owner.ready())
            await rig.caught_up()
            await asyncio.gather(zombie.stop(), owner.stop())
        await rig.wired_worker().ready()


async def scaled_on_a_crc32_feed(rig, rounds):
    """One worker, three, then one again, fed through librdkafka's partitioner."""
    rig.producer_options = {"partitioner": crc32}
    workers = [await rig.wired_worker().ready()]
    async with rig.under_load():
        for _ in range(rounds):
            workers += await asyncio.gather(*(rig.wired_worker().ready() for _ in range(2)))
            await rig.caught_up()
            await workers.pop(0).stop()
            rig.faults += 2
            rig.kill(workers.pop(0))
            await rig.caught_up()
