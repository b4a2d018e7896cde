"""Random kills while real reports arrive in a folder, or in a table. `make soak` runs them at length."""

import random
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

import oddlot
from tests.support import shared, wait_for


def credit_days(count=None):
    """A month of daily files, and their configuration."""
    files = sorted(shared("data/raw/credit_days").glob("*_2024_03_*"))[:count]
    return files, shared("data/feeds/credits_2024.toml").read_text()


def kill_while_sending(site, items, send, kills, seed=0):
    """One kill in four comes as the monitor takes over and recovers. Half of the others follow a commit closely."""
    dice = random.Random(seed)
    site.configure(kafka={"snapshot_every": "1s"})
    for number, share in enumerate(np.array_split(np.arange(len(items)), kills)):
        monitor, before = site.fork(), site.received()
        if number % 4 == 2:
            wait_for(lambda: site.table("streams", "epoch")["epoch"].sum() > number)  # noqa: B023
        else:
            wait_for(lambda: '"watching"' in monitor.log.read_text())  # noqa: B023
        with ThreadPoolExecutor(1) as sender:
            sent = [sender.submit(send, items[at]) for at in share]
            if number % 2:
                wait_for(lambda: site.received() > before)  # noqa: B023
            time.sleep(dice.uniform(0, 2.5 if number % 4 == 0 else 0.3))
            assert monitor.is_alive(), monitor.log.read_text()
            monitor.kill()
            monitor.join()
        for each in sent:
            each.result()
    site.run()


def drill_folder(site, files, kills):
    kill_while_sending(site, files, lambda file: shutil.copyfile(file, site.incoming / file.name), kills)
    replay = oddlot.replay(site.incoming, site.config)
    site.assert_counted_once(replay.summary["received"])
    columns = [name for name in replay.alerts.columns if name != "slice_id"]
    assert site.table("alerts", *columns).sort("alert_id").equals(replay.alerts.select(columns).sort("alert_id"))
    incidents = site.table("incidents", *replay.incidents.columns)
    assert incidents.sort("incident_id").equals(replay.incidents.sort("incident_id"))
    return replay.summary


def drill_table(site, files, kills):
    days, dice = [pl.read_csv(file, infer_schema=False) for file in files], random.Random(1)
    site.create(days[0])
    kill_while_sending(site, days, lambda day: site.publish_concurrently(day, lambda: time.sleep(dice.random())), kills)
    summary = oddlot.replay(None, site.config).summary
    assert site.received() == site.table("counts")["received"].sum() == sum(map(len, days))
    # With the right total, a lost row could hide only behind a doubled one, which would count as a duplicate.
    assert site.table("counts")["duplicate"].sum() == summary["duplicate"]
    return summary
