import unicodedata

import polars as pl
import pytest

from oddlot._monitor.engine import Engine, core
from oddlot._monitor.spellings import folded
from tests.feeds import Run, assert_same, configured, interrupted, scaled, trades

ROW = pl.int_range(pl.len())
FIRST = ("Crédit Nord", "South Bank", "East Bank", "Straße 1")
LATER = (unicodedata.normalize("NFD", "Crédit Nord"), "SOUTH BANK", "East\u200b  Bank", "ＳＴＲＡＳＳＥ 1")


def respelled(feed, start):
    banks, pairs = pl.col("bank").replace(FIRST, LATER), pl.col("pair").str.to_lowercase().str.replace("/", " / ")
    return feed.with_columns(
        pl.when(start <= ROW).then(new).otherwise(name) for name, new in (("bank", banks), ("pair", pairs))
    )


@pytest.fixture(scope="module")
def feed():
    return scaled(trades(4_000, banks=FIRST), ROW.is_in([3_100, 3_500, 3_900]), 1_000, "leg2")


def findings(run):
    return run.alerts.select("record_id", "reporter", "segment", "score").rows(), run.table("scores")["score"].to_list()


def test_another_spelling_is_the_same_reporter_or_segment_shown_as_first_spelled(feed):
    run = Run(respelled(feed, 3_000))
    assert len(run.alerts) >= 3 and findings(run) == findings(Run(feed))
    assert set(run.table("counts")["reporter"]) == set(FIRST)


@pytest.mark.parametrize("segment", [["pair"], [["first", "second"], "pair"]])
def test_state_from_before_spellings_were_kept_gives_the_first_ones(feed, segment):
    def with_parts(feed):
        return feed.with_columns(first=pl.col("pair").str.head(3), second=pl.col("pair").str.tail(3))

    config, engine = configured({"segment": segment}), Engine(configured({"segment": segment}))
    before = Run(with_parts(feed)[:3_000], config).engine
    parts = {name: part for name, part in before.parts().items() if name != "spellings"}
    assert engine.restore(core.persistence.save(parts)) == []
    after = Run(with_parts(respelled(feed, 0))[3_000:], engine=engine)
    assert findings(after) == findings(Run(with_parts(feed)[3_000:], engine=before))


def test_batches_restarts_and_evictions_change_nothing(feed, monkeypatch):
    monkeypatch.setattr(core, "SWEEP", 512)
    fleeting = pl.when(ROW % 2 == 0).then(pl.format("p{}", ROW // 4)).otherwise(pl.format("P{}", ROW // 4))
    feed = respelled(feed, 2_000).with_columns(pair=pl.when(ROW % 4 < 2).then(fleeting).otherwise("pair"))
    config = configured(limits={"baselines": 200})
    assert_same(run := Run(feed, config), interrupted(feed, config, 1))
    assert len(run.engine.parts()["spellings"].state.live()) < 400


def test_different_names_and_ids_stay_apart():
    assert folded(pl.Series(["Bank 1 2", "Bank 12", "Crédit", "Credit", "A-B", "AB"])).n_unique() == 6
    trade = trades(1)
    assert Run(pl.concat([trade, trade.with_columns(pl.col("id").str.to_lowercase())])).summary["duplicate"] == 0
