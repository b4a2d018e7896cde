"""Whose fault rejects and duplicates are."""

import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from oddlot._monitor.outcome import INCIDENTS
from oddlot._monitor.store import Store, StreamWriter
from oddlot._replay.desk import Desk
from tests.feeds import BANKS, Run, assert_same, configured, interrupted, trades
from tests.monitor.store.outcomes import stored

ROW, BANK = pl.int_range(pl.len()), pl.col("bank")
FEED = trades(12_000)  # 360 records an hour.
OUTAGE = ROW.is_between(3_000, 3_999)


def spoiled(kind, where, feed=FEED):
    """Each chosen record is emptied, or sent twice."""
    if kind == "rejects":
        return feed.with_columns(pl.when(~where).then(pl.col("leg1", "leg2", "rate")))
    return feed[feed.select(ROW.repeat_by(where + 1).explode()).to_series()]


def owners(run, kind):
    return sorted((incident["reporter"] or "", incident["records"]) for incident in run.of_kind(kind))


def by_bank(where):
    return sorted(FEED.filter(where).group_by("bank").len().rows())


either_kind = pytest.mark.parametrize("kind", ["rejects", "duplicates"])


@either_kind
@pytest.mark.parametrize(
    "where",
    [OUTAGE & BANK.is_in(["North", "South"]), ROW % 100 == 7, (ROW % 100 == 7) | (OUTAGE & (BANK == "East"))],
    ids=["two banks", "strays of all", "one bank among strays"],
)
def test_each_bank_has_its_own(kind, where):
    assert owners(Run(spoiled(kind, where)), kind) == by_bank(where)


@either_kind
@pytest.mark.parametrize("where", [OUTAGE, OUTAGE & (pl.col("pair") == "USD/ILS")], ids=["all", "one pair"])
def test_a_fault_of_everyone_is_one_incident(kind, where):
    assert owners(Run(spoiled(kind, where)), kind) == [("", FEED.filter(where).height)]


def test_a_resent_file_that_is_sorted_by_bank_is_one_incident():
    assert owners(Run(pl.concat([FEED[:4_000], FEED[2_000:4_000].sort("bank")])), "duplicates") == [("", 2_000)]


def test_three_banks_of_many_are_not_the_feed():
    feed = trades(4_000, banks=[*BANKS, *"ABCDEF"])
    run = Run(spoiled("rejects", OUTAGE & BANK.is_in(list("ABC")), feed))
    assert [name for name, _ in owners(run, "rejects")] == list("ABC")


def test_other_cells_in_the_reporters_column_are_one_incident():
    feed = spoiled("rejects", OUTAGE).with_columns(bank=pl.when(OUTAGE).then("id").otherwise(BANK))
    assert owners(Run(feed), "rejects") == [("", 1_000)]


@either_kind
def test_a_banks_faults_before_and_after_the_feeds_stay_its_own_whatever_the_batches(kind):
    own = (BANK == "North") & (ROW.is_between(500, 520) | (ROW > 10_000))
    feed = spoiled(kind, OUTAGE | own)
    run = Run(feed)
    before, after = (FEED.filter(own & part).height for part in (ROW < 3_000, ROW > 10_000))
    (_, shared), *norths = owners(run, kind)
    assert [name for name, _ in norths] == ["North"] * 2 and norths[1][1] == after
    assert shared + norths[0][1] == 1_000 + before and shared > 980  # Its open incident took the very first.
    assert_same(run, interrupted(feed, configured(), 1))


@either_kind
def test_each_banks_file_names_its_own_records_and_the_feeds_fault_is_one_item(kind, tmp_path):
    own = ROW.is_between(100, 140) & BANK.is_in(["North", "South"])
    feed = spoiled(kind, own | ROW.is_between(8_000, 8_100))
    run = Run(feed[:8_000], size=4_000).feed(feed[8_000:8_060], 5).feed(feed[8_060:])
    with Store(f"sqlite:///{tmp_path}/store.db", create=True) as store:
        writer, desk = StreamWriter(store, outbox=True), Desk(store)
        for outcome in run.outcomes:
            writer.commit(outcome, {}, b"")
        kept = stored(store, "incidents").select(INCIDENTS.names())
        assert_frame_equal(kept, run.incidents, check_row_order=False)
        told = {message.key: json.loads(message.payload) for message in writer.unsent()}
        merged = [each for each in told.values() if each.get("kind") == kind and not each["records"]]
        assert len(merged) == 3 and all(each["closed_at"] for each in merged)

        items = desk.worklist().filter(cause=kind)
        assert dict(items.select("reporter", "records").rows()) == dict(by_bank(own)) | {None: 101}
        files = desk.queries(tmp_path, format="csv", items=items["item_id"])
    named = {file.reporter: pl.read_csv(file.path)["Record"].item().split(", ") for file in files}
    assert named == dict(FEED.filter(own).group_by("bank").agg("id").rows())


def test_a_bank_is_no_longer_asked_about_what_proved_to_be_the_feeds_fault(tmp_path):
    feed = spoiled("rejects", OUTAGE)
    run = Run(feed[:3_012])
    with Store(f"sqlite:///{tmp_path}/store.db", create=True) as store:
        writer, desk = StreamWriter(store), Desk(store)
        writer.commit(run.outcomes[-1], {}, b"")
        assert len(desk.queries(tmp_path, format="csv", items=desk.worklist().filter(cause="rejects")["item_id"])) > 1
        writer.commit(run.feed(feed[3_012:4_000]).outcomes[-1], {}, b"")
        (item,) = desk.worklist(status="all").filter(cause="rejects").to_dicts()
    assert (item["reporter"], item["records"], item["due_at"]) == (None, 1_000, None)
    assert item["explanation"].startswith("1,000 records")
