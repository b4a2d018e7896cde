"""`oddlot reset`"""

import polars as pl
import pytest

from oddlot import replay
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.live.resetting import reset
from oddlot._monitor.live.topic import TopicSource
from oddlot._monitor.store import Store, snapshots
from oddlot._monitor.store.triage import Triage
from tests.monitor.live.site import trades
from tests.monitor.live.test_faults import run_and_crash, sqlite
from tests.support import oddlot


def saved(site):
    """Without the spare room at the end of an array or a list of names, which depends on how batches were cut."""
    with Store(site.config.store) as store:
        state = snapshots.peek(store, "").state
    return {name: array.tobytes().rstrip(b"\0").replace(b", null", b"") for name, array in state.items()}


@pytest.mark.parametrize("crashed", [False, True])
def test_one_part_is_forgotten_and_the_others_keep_every_record(make_site, tmp_path, crashed):
    site, feed = make_site(), trades()[:2000]
    site.publish(feed)
    site.run()
    whole = saved(site)
    if crashed:
        site.configure(store={"url": f"sqlite:///{tmp_path}/crashed.db"})
        run_and_crash(site, feed[:0])
    assert "baselines" in " ".join(reset(site.config, ["baselines"], TopicSource))
    changed = {name.partition("/")[0].partition(".")[0] for name, data in saved(site).items() if whole[name] != data}
    assert "baselines" in changed and changed.isdisjoint({"clock", "position", "seen", "reporters"})
    site.publish(trades()[2000:2010])
    totals = site.run()
    assert totals["warming"] == replay(trades()[2000:2010], site.config).summary["warming"] > 0


def test_reset_all_is_the_way_out_when_both_snapshots_are_damaged(site):
    feed = trades()
    for part in (feed[:1000], feed[1000:2500]):
        site.publish(part)
        site.run()
    with Store(site.config.store) as store:
        Triage(store).judge("error", [site.table("alerts")["alert_id"][0]])
    alerts = site.table("alerts")
    with sqlite(site) as database:
        database.execute("UPDATE chunks SET data = zeroblob(length(data))")
    for attempt in (site.run, lambda: reset(site.config, ["clock"], TopicSource)):
        with pytest.raises(OddlotError, match="oddlot reset all"):
            attempt()
    assert "Relearning" in oddlot("reset", "all", "--config", site.path).stdout
    assert site.table("alerts").equals(alerts)
    assert site.table("incidents").filter(pl.col("closed_at").is_null()).is_empty()
    site.publish(feed[2500:])
    assert site.run()["received"] == len(feed) - 2500
    site.assert_counted_once(len(feed))


def test_an_unknown_part_and_a_running_monitor_are_refused(site):
    with pytest.raises(OddlotError, match=r"The parts are .*clock"):
        reset(site.config, ["clocks"], TopicSource)
    site.publish(trades()[:100])
    with site.running() as monitor:
        site.await_received(100)
        with pytest.raises(OddlotError, match="Stop it"):
            reset(site.config, ["clock"], TopicSource)
    assert monitor.result()["received"] == 100
