from datetime import UTC, date, datetime

import openpyxl
import polars as pl
import pytest

from oddlot import OddlotError
from oddlot._monitor.config import parse_config
from oddlot._monitor.desk.asking import calendar_of, working_day_after
from oddlot._monitor.settings.detection import Calendar
from oddlot._replay.desk import Desk
from tests.desk.helpers import answer, only, states
from tests.monitor.store.outcomes import NOON, alert, commit, count, incident


def own(number, reporter, **changes):
    return alert(number, reporter=reporter, incident_id=None, **changes)


def test_a_workbook_goes_out_and_comes_back_as_a_bank_left_it(desk, writer, tmp_path):
    formula = '=HYPERLINK("http://x")'
    commit(writer, alerts=[alert(1, record_id="007", explanation=formula), alert(2), alert(3, field="RATE")])
    [file] = desk.queries(tmp_path / "new" / "folder")
    book = openpyxl.load_workbook(file.path)
    sheet = book.active
    column = {cell.value: cell.column for cell in sheet[1]}
    row = {sheet.cell(n, column["Our reference"]).value: n for n in (2, 3, 4)}
    assert sheet.cell(row["a1"], column["Record"]).value == "007"
    query = sheet.cell(row["a1"], column["Query"])
    assert (query.value, query.data_type) == (formula, "s")

    sheet.cell(row["a1"], column["Your answer"], "Betrag in T€\nwird korrigiert")
    sheet.cell(row["a2"], column["Your answer"], 12500)
    sheet.insert_cols(1)
    sheet["A1"] = "Owner"
    sheet.insert_rows(1, 2)
    sheet["A1"] = "Confidential"
    book.save(returned := tmp_path / "RE queries.xlsx")

    read = desk.read_answers(returned)
    assert dict(desk.worklist(status="all").select("field", "status").rows()) == {
        "AMOUNT": "answered",
        "RATE": "queried",
    }
    said = desk.records(read.items[0]).select("alert_id", "answer").rows()
    assert said == [("a2", "12500"), ("a1", "Betrag in T€\nwird korrigiert")]
    assert desk.read_answers(returned).actions == []
    desk.undo(read.actions[0])
    assert desk.worklist().is_empty()


def test_a_later_file_holds_only_what_is_new(desk, writer, tmp_path):
    commit(writer, alerts=[alert(1), own(2, "Birch")])
    assert [file.action for file in desk.queries(tmp_path, preview=True)] == [None, None]
    assert desk.queries(tmp_path, reviewed=True) == [] and len(desk.queries(tmp_path)) == 2
    commit(writer, alerts=[alert(3)])
    [file] = desk.queries(tmp_path, format="csv")
    assert pl.read_csv(file.path)["Our reference"].to_list() == ["a3"]
    desk.undo(file.action)
    item = desk.worklist(status="queried", reporter="Alder").row(0, named=True)
    assert item["unasked"] == 1 and desk.queries(tmp_path, items=item["item_id"])[0].rows == 2


def test_no_file_holds_another_reporters_records_or_name(desk, writer, tmp_path):
    names = ["Alder", "Alder Bank", "../Birch", "..?Birch"]
    repeat = "AMOUNT 5 came already in record theirs-1 of 2024-01-22 11:00 UTC, within 1 day of this one."
    alerts = [
        own(n, name, explanation=f"Unlike Alder Bank or ../Birch, Alder differs. {repeat}")
        for n, name in enumerate(names)
    ]
    commit(writer, alerts=alerts, counts=[count(1, reporter=name) for name in names])
    desk.judge("error", ["a0"], note="Same as ALDER BANK")
    files = {file.reporter: file.path for file in desk.queries(tmp_path / "out", format="csv")}
    assert sorted(files.values()) == sorted((tmp_path / "out").iterdir()) and len(files) == 4
    assert [pl.read_csv(files[name])["Record"].item() for name in names] == ["r0", "r1", "r2", "r3"]
    text = files["Alder"].read_text()
    assert "Alder differs" in text and not any(word in text.lower() for word in ("alder bank", "birch", "theirs"))
    assert "Unlike Alder Bank or [another reporter], [another reporter] differs" in files["Alder Bank"].read_text()


@pytest.mark.parametrize(
    ("other", "part", "text", "wanted"),
    [
        ("GS", "explanation", "BUYER is “GS”, unlike LEGS.", "BUYER is “#”, unlike LEGS."),
        ("GS", "note", "As with gs", "As with #"),
        ("IT", "note", "It is as IT sent it", "It is as # sent it"),
        ("A", "explanation", "A surge in Leg A (USD | A, 9 records).", "A surge in Leg A (USD | #, 9 records)."),
        ("A", "note", "A sent a copy", "# sent a copy"),
        ("12", "segment", "12 | USD", "# | USD"),
        ("12", "note", "Like 12, it sent 12.5 on 2024-12-01, 12 times", "Like #, it sent 12.5 on 2024-12-01, 12 times"),
        ("12", "explanation", "It is 12, not 12 to 15 (12, 12 records).", "It is 12, not 12 to 15 (#, 12 records)."),
        ("520018", "explanation", "BUYER is 520018, and 520018.5.", "BUYER is #, and 520018.5."),
    ],
)
def test_a_short_name_or_a_code_is_hidden_and_words_and_figures_stay(desk, writer, tmp_path, other, part, text, wanted):
    changes = {} if part == "note" else {part: text}
    commit(writer, alerts=[alert(1, field="Leg A", **changes)], counts=[count(1, reporter=other)])
    desk.judge("error", ["a1"], note=text)
    [file] = desk.queries(tmp_path, format="csv")
    column = {"explanation": "Query", "note": "Our note", "segment": "Segment"}[part]
    assert pl.read_csv(file.path)[column].item() == wanted.replace("#", "[another reporter]")


def test_a_feed_that_names_no_reporters_gets_one_file(desk, writer, tmp_path):
    faults = [incident(n, kind, reporter=None, closed_at=NOON) for n, kind in enumerate(("silence", "source"))]
    repeat = "AMOUNT 5 came already in record first of 2024-01-22 11:00 UTC, within 1 day of this one."
    commit(writer, alerts=[own(1, None, explanation=repeat)], incidents=faults, counts=[count(1, reporter="")])
    desk.judge("error", items=desk.worklist()["item_id"])
    [file] = desk.queries(tmp_path, format="csv")
    assert file.path.name.startswith("queries-feed-") and repeat in file.path.read_text()
    assert states(desk) == {"unit error": "queried", "silence": "queried", "source": "fixed"}
    assert desk.queries(tmp_path) == []
    desk.read_answers(answer(file.path, "A power cut"))
    assert desk.worklist()["answer"].to_list() == ["A power cut"] * 2


def test_a_repeat_names_the_earlier_record_only_if_that_is_the_reporters_own(store, writer, tmp_path):
    keys = ("BUYER “Alder”", "OTHER BANK “Alder”", "BANK “Alder”")
    earlier = "came already in record first of 2024-01-22 11:00 UTC, within 1 day of this one."
    sentences = [f"AMOUNT 5 and {key} {earlier}" for key in keys] + [
        f"UTI 5 {earlier.replace('record first', 'a record')}"
    ]
    commit(writer, alerts=[alert(n, explanation=text) for n, text in enumerate(sentences)])
    config = parse_config({"fields": {"time": "t", "values": ["v"], "reporter": "BANK"}})
    [file] = Desk(store, config=config).queries(tmp_path, format="csv")
    sheet = pl.read_csv(file.path)
    assert sheet["Query"].str.contains("first|11:00").to_list() == [False, False, True, False]
    assert set(sheet["Reporter"]) == {"Alder"}


def test_an_old_answer_that_is_read_again_does_not_answer_a_later_query(desk, writer, tmp_path):
    commit(writer, alerts=[alert(1)])
    [first] = desk.queries(tmp_path, format="csv")
    desk.read_answers(returned := answer(first.path, "We are looking into it"))
    desk.judge("error", items=only(desk)["item_id"])
    [second] = desk.queries(tmp_path, format="csv", items=only(desk)["item_id"])
    assert desk.read_answers(returned).actions == [] and only(desk)["status"] == "queried"
    desk.read_answers([returned, answer(second.path, "We are looking into it")])
    assert only(desk)["status"] == "answered"


def test_queries_take_the_filters_of_a_list(desk, writer, tmp_path):
    commit(writer, alerts=[alert(n, time=datetime(2024, 1, n, tzinfo=UTC)) for n in (1, 2, 3)])
    assert desk.queries(tmp_path, status="overdue") == []
    [file] = desk.queries(tmp_path, format="csv", since="2024-01-02", until="2024-01-02")
    assert pl.read_csv(file.path)["Our reference"].to_list() == ["a2"] and only(desk)["unasked"] == 2
    desk.queries(tmp_path, due=date(2020, 1, 1))
    assert desk.queries(tmp_path, since="2024-01-03")[0].rows == 1 and only(desk)["status"] == "overdue"


def test_a_reporters_calendar_is_the_one_that_its_records_are_judged_by():
    settings = {"formats": {"time_zone": "Asia/Tokyo"}, "reporters": {"alder bank": {"holidays": ["JP"]}}}
    calendar = calendar_of(
        "Alder Bank", parse_config({"fields": {"time": "t", "values": ["v"], "reporter": "r"}} | settings)
    )
    assert (calendar.time_zone, calendar.holidays) == ("Asia/Tokyo", ["JP"])


def test_a_file_that_answers_no_query_is_refused(desk, writer, tmp_path):
    commit(writer, alerts=[alert(1)])
    [file] = desk.queries(tmp_path, format="csv", preview=True)
    (other := tmp_path / "other.csv").write_text("a,b\n1,2\n")
    for path, words in ((answer(file.path, "Fine"), "answers no query"), (other, "'Your answer'")):
        with pytest.raises(OddlotError, match=words):
            desk.read_answers(path)
    assert only(desk)["status"] == "new"


@pytest.mark.parametrize(
    ("calendar", "due"),
    [
        ({}, date(2024, 4, 1)),
        ({"holidays": ["ECB"]}, date(2024, 4, 3)),  # Good Friday and Easter Monday.
        ({"holidays": ["IL"], "time_zone": "Asia/Jerusalem"}, date(2024, 4, 1)),  # It is Friday there already.
        ({"dates": [date(2024, 3, 25)]}, date(2024, 4, 2)),
    ],
)
def test_queries_are_due_in_working_days(calendar, due):
    assert working_day_after(datetime(2024, 3, 21, 23, tzinfo=UTC), 7, Calendar(**calendar)) == due
