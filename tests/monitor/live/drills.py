"""Trials with real processes. The tests run them briefly, and `make soak` at length."""

import os
import random
import signal
import time

import numpy as np
import polars as pl

from oddlot._replay.publish import Publisher
from oddlot._replay.simulation import START
from tests.support import wait_for

QUICK_GROUP = {"session.timeout.ms": 3000, "heartbeat.interval.ms": 300}


def trickle(publisher, frame, seconds):
    for part in frame.iter_slices(1 + len(frame) // 20):
        publisher.send(part)
        time.sleep(seconds / 20)


def kill_repeatedly(site, feed, kills, seed=0):
    """Kill a monitor while records arrive. One kill in four comes as it takes over and recovers."""
    dice = random.Random(seed)
    site.configure(kafka={"snapshot_every": "1s"})
    cuts = np.linspace(0, len(feed), kills + 1, dtype=int)
    with Publisher(site.config) as publisher:
        for number in range(kills):
            monitor = site.fork()
            if number % 4 == 2:
                wait_for(lambda: site.table("streams", "epoch")["epoch"].sum() > number)  # noqa: B023
                seconds = dice.uniform(0, 0.3)
            else:
                wait_for(lambda: '"watching"' in monitor.log.read_text())  # noqa: B023
                seconds = dice.uniform(0, 2.5)
            trickle(publisher, feed[cuts[number] : cuts[number + 1]], seconds)
            assert monitor.is_alive(), monitor.log.read_text()
            monitor.kill()
            monitor.join()
    site.run()


def disturb_a_group(site, feed):
    """Of three monitors that share a topic, kill one and pause one until the group expels it. Then add one."""
    client = site.config.kafka.client
    options = {name.replace(".", "_" if client == "kafka-python" else "."): ms for name, ms in QUICK_GROUP.items()}
    site.configure(kafka={"state": "partition", "snapshot_every": "1s", "options": options})
    fifths = feed.iter_slices(1 + len(feed) // 5)

    def start():
        site.configure()
        return site.fork()

    def await_owners(*monitors):
        def owners():
            return set(site.table("streams", "owner")["owner"].str.split(":").list.last().cast(pl.Int64))

        wait_for(lambda: owners() == {monitor.pid for monitor in monitors})

    killed, paused, steady = start(), start(), start()
    await_owners(killed, paused, steady)
    with Publisher(site.config) as publisher:
        trickle(publisher, next(fifths), 1)
        killed.kill()
        trickle(publisher, next(fifths), 1)
        os.kill(paused.pid, signal.SIGSTOP)
        trickle(publisher, next(fifths), 1)
        await_owners(steady)
        os.kill(paused.pid, signal.SIGCONT)
        added = start()
        trickle(publisher, next(fifths), 2)
        await_owners(paused, steady, added)
        trickle(publisher, next(fifths), 1)
    site.await_received(len(feed))
    for monitor in (paused, steady, added):
        monitor.terminate()
    for monitor in (paused, steady, added):
        monitor.join(30)
        assert monitor.exitcode == 0, monitor.log.read_text()


GROWING = (
    '[fields]\nid = "id"\ntime = "time"\nreporter = "reporter"\nsegment = ["segment"]\nvalues = ["size", "price"]\n'
)


def ever_new(start, count):
    """Records whose segment changes for good every five, and whose reporters change every ten thousand."""
    serial, random = pl.int_range(start, start + count), np.random.default_rng(start)
    return pl.select(
        id=pl.format("T{}", serial),
        time=pl.lit(START) + pl.duration(milliseconds=serial * 100),
        reporter=pl.format("R{}", serial // 10_000 + serial % 20),
        segment=pl.format("S{}", serial // 5),
        size=pl.Series(random.lognormal(10, 1, count).round()),
        price=pl.Series(random.lognormal(0, 0.1, count).round(4)),
    )


def grow(site, steps, size):
    """Feed a running monitor ever-new segments. After each step, give its memory and its CPU time so far."""
    for step in range(steps):
        site.publish(ever_new(step * size, size))
        site.await_received((step + 1) * size, seconds=1200)
        site.broker.delete_records(site.topic, before=step * size)
        yield site.metric("process_resident_memory_bytes"), site.metric("process_cpu_seconds_total")
