"""A real, wide feed, live: corrections and people's verdicts teach the engine in the order of the log."""

import polars as pl
from polars.testing import assert_frame_equal

from oddlot._monitor.engine import Engine
from oddlot._monitor.outcome import ALERTS, CHANGES, Lesson
from oddlot._replay.desk import open_triage
from tests.feeds import Run
from tests.monitor.live.site import NOT_COMPARED
from tests.replay.sources.sites import FolderSite
from tests.support import shared, wait_for


def test_live_equals_replay_across_kills_verdicts_and_an_undo(tmp_path):
    feed = pl.read_parquet(shared("data/feeds/credits_2024.parquet"), n_rows=60_000)
    with FolderSite(tmp_path, shared("data/feeds/credits_2024.toml").read_text()) as site:
        replayed, untaught = (Run(feed[:0], engine=Engine(site.config, context=True)) for _ in range(2))

        def decide(decision):
            """Decide under a running monitor, and tell the replay the same."""
            before = site.table("alerts", *Lesson._fields)
            with open_triage(site.config) as triage:
                action = decision(triage)
            wait_for(
                lambda: (rows := site.table("alerts", "verdict", "taught"))["verdict"].eq_missing(rows["taught"]).all()
            )
            changed = site.table("alerts", *Lesson._fields).join(
                before, ["alert_id", "verdict"], "anti", nulls_equal=True
            )
            replayed.engine.teach([Lesson(*row) for row in changed.rows()])
            return action

        def judge(verdict, detector):
            alerts = site.table("alerts", "alert_id", "detector", "serial").filter(detector=detector).sort("serial")
            return decide(lambda triage: triage.judge(verdict, alerts["alert_id"][-40:].to_list(), mute_for=None))

        for number, part in enumerate(feed.iter_slices(15_000)):
            monitor = site.fork()
            site.publish(part)
            replayed.feed(part)
            untaught.feed(part)
            site.await_received(replayed.engine.received)
            if number == 0:
                mistaken = judge("expected", "density")
            elif number == 1:
                judge("error", "precedent")
            elif number == 2:
                decide(lambda triage: triage.undo(mistaken))  # noqa: B023
            monitor.kill()
            monitor.join()

        columns = [name for name in ALERTS if name not in NOT_COMPARED]
        assert_frame_equal(site.table("alerts", *columns), replayed.alerts.select(columns), check_row_order=False)
        assert_frame_equal(site.table("changes", *CHANGES), replayed.table("changes"), check_row_order=False)
        assert len(replayed.table("changes")) > 500
        assert set(replayed.alerts["alert_id"]) != set(untaught.alerts["alert_id"])
