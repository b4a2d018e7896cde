import json

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddlot._monitor.cells import parse_numbers
from oddlot._monitor.config import parse_config
from oddlot._monitor.kafka import decoding
from oddlot._monitor.kafka.decoding import JsonDecoder, original_text, read_whole

FIELDS = {"id": "id", "time": "time", "values": ["amount", "leg.rate"]}
CONFIG = parse_config({"fields": FIELDS})
GOOD = b'{"id": "a", "time": "2024-01-01T00:00:00Z", "amount": 5}'


def cells(messages, config=CONFIG):
    raw, unreadable = JsonDecoder.configured(config).decode(messages)
    numbers = [parse_numbers(raw[name], config.formats).alias(name) for name in config.number_columns]
    return raw.select(config.columns).with_columns(*numbers, reason=pl.lit(unreadable, pl.String)).to_dicts()


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (None, decoding.EMPTY),
        (b"", decoding.EMPTY),
        (GOOD[:20], decoding.NOT_JSON),
        (GOOD + GOOD, decoding.NOT_JSON),
        (GOOD + b"\n" + GOOD, decoding.NOT_JSON),
        (b'{"id": "\\ud800"}', decoding.NOT_JSON),
        (b'{"id": "\xff"}', decoding.NOT_UTF8),
        (b'{"unused": "\xff"}', decoding.NOT_UTF8),
        (b"[1]", decoding.NOT_OBJECT),
        (b"null", decoding.NOT_OBJECT),
        pytest.param(b'{"x": "' + b"a" * 2**20 + b'"}', decoding.TOO_LARGE, id="large"),
        pytest.param(b'{"x": ' + b"[" * 300 + b"]" * 300 + b"}", decoding.TOO_DEEP, id="deep"),
        pytest.param(b"[" * 500_000, decoding.TOO_DEEP, id="bottomless"),
    ],
)
def test_a_bad_message_keeps_its_place_and_spares_its_neighbours(message, reason):
    rows = cells([GOOD, message, GOOD])
    assert [(row["id"], row["reason"]) for row in rows] == [("a", None), (None, reason), ("a", None)]


@pytest.mark.parametrize(
    "message",
    [
        b'{\n  "amount": 5\n}\n',
        b'{"amount": "5"}',
        b'\xef\xbb\xbf{"amount": 5}',
        b'{"amount": 5, "other": NaN, "leg": {"rate": -Infinity}}',
        b'{"amount": 5, "leg": {"rate": 1e999}}',
        b'{"amount": 5, "leg": {"rate": true}}',
        b'{"amount": 5, "leg": [1]}',
        pytest.param(b'{"amount": 5, "note": "' + b"[" * 5000 + b'"}', id="brackets in text"),
    ],
)
def test_an_untidy_message_is_read(message):
    [row] = cells([message])
    assert (row["amount"], row["leg.rate"], row["reason"]) == (5, None, None)


def test_a_dotted_name_is_a_key_or_a_path():
    rows = cells([b'{"leg": {"rate": 1}}', b'{"leg.rate": 2}', b'{"leg": null}', b"{}"])
    assert [row["leg.rate"] for row in rows] == [1, 2, None, None]


def test_a_json_number_is_not_misread_beside_text_with_a_decimal_comma():
    config = parse_config({"fields": FIELDS, "formats": {"decimal": ","}})
    assert [row["amount"] for row in cells([b'{"amount": 1.234}', b'{"amount": "1.234,5"}'], config)] == [1.234, 1234.5]


CELL = (
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | st.lists(st.integers(), max_size=2)
)
RECORD = st.fixed_dictionaries({}, optional=dict.fromkeys(["id", "time", "amount", "leg", "leg.rate"], CELL))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(RECORD.map(lambda record: json.dumps(record).encode()) | st.binary(max_size=6), max_size=5))
def test_no_row_depends_on_its_batch(messages):
    assert cells(messages) == [cells([message])[0] for message in messages]


def test_names_that_look_like_patterns_are_only_names():
    raw, _ = JsonDecoder(["*", "^a$", ""], ["*"]).decode([b'{"*": 1, "^a$": 2, "": "x"}'])
    assert raw.to_dicts() == [{"*": 1.0, "^a$": "2", "": "x"}]


def test_a_sample_shows_every_field_by_path():
    sample = read_whole([b'{"a": {"b": 1}, "c": "x"}', b"{", None, b'{"d": true}'])
    assert sample.to_dict(as_series=False) == {"a.b": ["1", None], "c": ["x", None], "d": [None, "true"]}


def test_the_text_of_a_binary_message_can_be_stored():
    assert original_text(b"a\x00\xff") == "a\\x00\\xff"
