import io
import json
from datetime import UTC, date, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddlot._monitor.cells import parse_numbers, parse_times
from oddlot._monitor.cells.constants import EMPTY, LABEL, NUMBER, OF_NOTHING, TIME
from oddlot._monitor.cells.following import MOST_COLUMNS
from oddlot._monitor.cells.json_fields import split_fields
from oddlot._monitor.cells.matrix import read_cells
from oddlot._monitor.config import parse_config
from oddlot._monitor.kafka.decoding import JsonDecoder, flatten
from oddlot._monitor.records import type_records
from oddlot._monitor.settings.formats import Formats
from oddlot._replay.reading import FeedFiles
from oddlot._replay.replaying import _frame_batches

CONFIG = parse_config({"fields": {"time": "time", "values": ["amount"]}})


def matrix_of(cells, **formats):
    return read_cells({"a": pl.Series(cells)}, {}, len(cells), Formats(**formats))


def filled(cells):
    return [
        {
            name: (cells.kinds[row, at], cells.hashes[row, at], cells.text(row, at))
            for at, name in enumerate(cells.names)
            if cells.kinds[row, at] != EMPTY
        }
        for row in range(len(cells.kinds))
    ]


@pytest.mark.parametrize(
    ("kind", "text", "spellings"),
    [
        (EMPTY, None, ["", "  ", float("nan")]),
        (NUMBER, "1500", [1500, 1500.0, "1,500", " 1500.00 ", "1.5e+3", "1,500+"]),
        (NUMBER, "0", [0, -0.0, "-0", "0.000"]),
        (NUMBER, "0.30000000000000004", [0.1 + 0.2, "0.30000000000000004"]),
        (NUMBER, "-5", [-5, "(5.00)"]),
        (LABEL, "007", ["007", "007 "]),
        (LABEL, "123456789012345678", [123456789012345678, "123456789012345678"]),
        (LABEL, "false", [False, "false", "FALSE"]),
        (LABEL, "9999-12-31", [date(9999, 12, 31), "9999-12-31"]),
        (LABEL, "a label of over twelve bytes", [" a label of over twelve bytes\t"]),
        (TIME, "2024-02-29", [date(2024, 2, 29), "2024-02-29", "2024-02-29 00:00:00", "29-Feb-2024"]),
        (
            TIME,
            "2024-01-22T10:30:00Z",
            [datetime(2024, 1, 22, 10, 30, tzinfo=UTC), "2024-01-22T10:30:00.000Z", "2024-01-22T12:30:00+02:00"],
        ),
    ],
)
def test_a_cell_is_the_same_however_it_is_spelled(kind, text, spellings):
    matrices = [matrix_of([cell]) for cell in spellings]
    assert {(cells.kinds[0, 0], cells.text(0, 0)) for cells in matrices} == {(kind, text)}
    assert len({cells.hashes[0, 0] for cells in matrices}) == 1


def test_hashes_never_change():
    assert matrix_of([None, "a", "1"]).hashes[:, 0].tolist() == [OF_NOTHING, 0xAF63DC4C8601EC8C, 0x3FF << 52]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.text("0123456789,.-+", max_size=9) | st.datetimes().map(str) | st.dates().map(str), min_size=30),
    st.sampled_from([{}, {"decimal": ",", "time_zone": "Asia/Tokyo"}]),
)
def test_the_kernel_reads_as_the_general_readers_do(texts, formats):
    cells = matrix_of(texts, **formats)
    for kind, parse in ((NUMBER, parse_numbers), (TIME, parse_times)):
        rows = cells.kinds[:, 0] == kind
        expected = parse(pl.Series(texts), Formats(**formats)).to_physical().cast(pl.Float64).to_numpy()
        np.testing.assert_array_equal(cells.numbers[rows, 0], expected[rows])


def test_a_symbol_is_kept_beside_its_number():
    raw = pl.DataFrame({"amount": ["$5", "€5", "5", "5e0", "five"], "fee": ["$6", "€7", "8", "9", None]})
    cells = type_records(raw, CONFIG, list).cells
    assert cells.kinds[:, 0].tolist() == [NUMBER] * 4 + [LABEL]
    assert cells.symbols[:, 0].tolist() == cells.symbols[:, 1].tolist()
    assert len(set(cells.symbols[:, 0])) == 3
    assert cells.slice(1, 2).text(0, 1) == "€7"


def test_every_source_gives_the_same_cells():
    frame = pl.DataFrame(
        {
            "time": [datetime(2024, 1, 22, 9), datetime(2024, 1, 23, 9, 0, 1)],
            "amount": [1.5, 2000.0],
            "leg": [{"due": date(2025, 1, 1), "days": 7}, {"due": None, "days": None}],
            "note": [None, 'Société "Générale", 😀'],
            "cleared": [True, False],
        }
    )
    flat, parquet = frame.unnest("leg", separator="."), io.BytesIO()
    frame.write_parquet(parquet)
    messages = [json.dumps(row, default=str).encode() for row in frame.to_dicts()]
    files = [flat[:, ::-1].write_csv().encode(), parquet.getvalue(), b"\n".join(messages)]
    batches = [next(FeedFiles(("feed", content), CONFIG).batches()) for content in files]
    batches.append(type_records(JsonDecoder.configured(CONFIG).decode(messages).raw, CONFIG, list))
    expected = type_records(flat, CONFIG, list).cells
    assert [len(row) for row in filled(expected)] == [5, 4]
    for batch in batches:
        assert filled(batch.cells) == filled(expected)
        assert batch.cells.record_hashes().tolist() == expected.record_hashes().tolist()


def test_a_record_hash_counts_an_absent_column_as_empty():
    def hashes(without=(), **columns):
        return type_records(pl.DataFrame(columns), CONFIG, list).cells.record_hashes(without).tolist()

    assert hashes(a=["x"], b=[""]) == hashes(a=["x"]) == hashes(["b"], a=["x"], b=["y"])
    assert hashes(a=["x"], b=["y"]) != hashes(a=["y"], b=["x"])


def test_a_field_that_first_comes_late_in_a_file_is_followed():
    record = {"time": "2024-01-22", "amount": 1}
    content = "\n".join(map(json.dumps, [record] * 1500 + [record | {"late": "x"}])).encode()
    assert filled(next(FeedFiles(("a.jsonl", content), CONFIG).batches()).cells)[-1]["late"][2] == "x"


def test_columns_are_capped_and_the_configured_ones_kept():
    record = {f"c{number}": number for number in range(1000)} | {"time": "2024-01-22", "amount": 1}
    for raw in (pl.DataFrame([record]), JsonDecoder.configured(CONFIG).decode([json.dumps(record).encode()]).raw):
        names = type_records(raw, CONFIG, list).cells.names
        assert (len(names), names[:3]) == (MOST_COLUMNS, ["time", "amount", "c0"])


KEY = st.text('ab"\\é{😀\n', max_size=2)
LEAF = st.none() | st.booleans() | st.integers() | KEY | st.lists(st.integers() | st.text('a"\\ ]},', max_size=3))
OBJECT = st.dictionaries(KEY, st.recursive(LEAF, lambda inner: st.dictionaries(KEY, inner), max_leaves=4), max_size=4)


@settings(max_examples=80, deadline=None, derandomize=True)
@given(st.lists(OBJECT, max_size=3), st.sampled_from([None, 1]), st.booleans())
def test_json_is_split_as_a_parser_would_split_it(records, indent, escaped):
    messages = [json.dumps(record, indent=indent, ensure_ascii=escaped).encode() for record in records]
    texts = split_fields(messages, [], [], MOST_COLUMNS).texts
    for row, record in enumerate(records):
        assert {name: cells[row] for name, cells in texts.items() if cells[row] is not None} == {
            name: cell if isinstance(cell, str) else json.dumps(cell, separators=(",", ":"))
            for name, cell in flatten(record).items()
            if cell is not None
        }


def test_a_named_object_is_a_cell_and_an_ignored_one_is_not_entered():
    texts = split_fields([b'{"a": {"v": 1}, "b": {"c": {"d": 2}, "e": 3}, "f": 4}'], ["a", "b.e"], ["b"], 9).texts
    assert {name: cells[0] for name, cells in texts.items()} == {"a": '{"v":1}', "b.e": "3", "a.v": "1", "f": "4"}


@pytest.mark.parametrize("name", ["x", "*", "^a$"])
@pytest.mark.parametrize("cells", [[{"a": 1}], [[1]], [2**63 + 1], [float("inf")], [object()]])
def test_no_name_or_type_of_a_column_stops_a_frame(name, cells):
    frame = pl.DataFrame({"time": ["2024-01-22"], "amount": [1.0], name: cells})
    assert len(filled(next(_frame_batches(frame, CONFIG, sort=False)).cells)[0]) == 3


def test_a_column_in_pieces_is_read_like_a_whole_one():
    cells = pl.Series(["x", None, "1,500", " a text too long for its view ", "", "2024-01-22", "$5"] * 30)
    pieces = pl.concat([cells[:3], cells.clear(70), cells[3:100], cells[100:]], rechunk=False)
    assert pieces.n_chunks() > 1
    assert filled(matrix_of(pieces)) == filled(matrix_of(pieces.to_list()))
