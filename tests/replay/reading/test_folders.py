import polars as pl
import pytest

from oddlot._monitor.config import parse_config
from oddlot._replay.reading import POSITION, FeedFiles, read_table

CONFIG = parse_config({"fields": {"time": "Date", "values": ["Amount"]}})
MAIN = "Date,Supplier,Amount,Kind,Site,Team,Note\n" + "2024-01-02,Acme,5.5,a,b,c,d\n" * 50


@pytest.mark.parametrize(
    ("other", "belongs"),
    [
        ("Date,Amount\n" + "2024-01-03,7.5\n" * 5, True),
        ("Date,Amount,P,Q,R,S,T\n" + "2024-01-03,7.5,a,b,c,d,e\n" * 5, True),
        ("Day,Supplier,Spend,Kind,Site,Team,Note\n" + "2024-01-02,Acme,5.5,a,b,c,d\n" * 5, True),
        ("Date,Holiday\n" + "2024-01-01,New Year\n" * 5, False),
        ("Supplier,Kind\n" + "Acme,a\n" * 5_000, False),
    ],
    ids=["fewer columns", "other columns", "renamed", "holidays", "a long list of codes"],
)
def test_read_and_replay_take_the_same_files(tmp_path, other, belongs):
    (tmp_path / "a.csv").write_text(MAIN)
    (tmp_path / "b.csv").write_text(other)
    feed = FeedFiles(tmp_path, CONFIG)
    replayed = pl.concat(feed.frames(positions=True))[POSITION]
    assert len(read_table(tmp_path)) == len(replayed) == 50 + 5 * belongs
    assert any("passed over" in note for note in feed.notes) != belongs


def test_notes_on_many_files_are_folded(tmp_path):
    for number in range(1, 31):
        (tmp_path / f"day {number}.csv").write_text("Title\n" * number + MAIN + f"2024-01-02,A,x{number},a,b,c,d\n")
    feed = FeedFiles(tmp_path, CONFIG)
    list(feed.frames())
    assert feed.notes == [
        "day 1.csv: 1 cell of 'Amount' could not be read (line 53: 'x1'). "
        "Likewise in 29 more files (day 2.csv, day 3.csv, …).",
        "day 1.csv: skipped 1 row above the header. Likewise in 29 more files (day 2.csv, day 3.csv, …).",
    ]
