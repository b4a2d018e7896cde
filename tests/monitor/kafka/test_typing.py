"""A cell means the same in a file and in a message, however many ways its column is read."""

import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from oddlot._monitor.config import parse_config
from oddlot._monitor.kafka.decoding import JsonDecoder
from oddlot._monitor.records import type_records
from oddlot._replay.publish import json_lines
from oddlot._replay.reading import FeedFiles

FIELDS = {"time": "time", "values": ["amount"]}
USES = {
    "id with a range": {"fields": FIELDS | {"id": "code"}, "rules": [{"field": "code", "min": 5}]},
    "segment with a range": {"fields": FIELDS | {"segment": ["code"]}, "rules": [{"field": "code", "max": 7}]},
    "list with a range": {"fields": FIELDS, "rules": [{"field": "code", "min": 0, "allowed": ["007", "1.234"]}]},
    "compared reporter": {
        "fields": FIELDS | {"reporter": "code"},
        "rules": [{"field": "code", "compare": "<", "other": "amount"}],
    },
    "value and segment": {"fields": FIELDS | {"segment": ["code"], "values": ["code", "amount"]}},
    "time and segment": {"fields": FIELDS | {"segment": ["time"]}},
}
CODES = {
    "text": ["007", "7", "7.50", "n/a"],
    "long integers": [12345678901234567, 12345678901234568],
    "fractions": [1.234, 7.0, 1e16],
    "mixed": ["007", 7, 1.234, 12345678901234567, 1e16, True, None],
}


def messages_of(codes):
    return [json.dumps({"time": "2024-01-02", "amount": 6, "code": code}).encode() for code in codes]


def from_topic(messages, config):
    return type_records(JsonDecoder.configured(config).decode(messages).raw, config, list).records


@pytest.mark.parametrize("decimal", ".,")
@pytest.mark.parametrize("codes", CODES)
@pytest.mark.parametrize("use", USES)
def test_a_file_a_batch_and_single_messages_agree(use, codes, decimal):
    config, messages = parse_config(USES[use] | {"formats": {"decimal": decimal}}), messages_of(CODES[codes])
    alone = pl.concat(from_topic([message], config) for message in messages)
    assert_frame_equal(from_topic(messages, config), alone)
    assert_frame_equal(next(FeedFiles(("a.jsonl", b"\n".join(messages)), config).batches()).records, alone)


def test_a_code_with_a_range_keeps_its_zeros_also_when_it_is_published():
    config = parse_config(USES["id with a range"])
    feed = FeedFiles(("a.csv", b"time,amount,code\n2024-01-02,6,007\n2024-01-02,6,004\n"), config)
    records = next(feed.batches()).records
    assert records["id"].to_list() == ["007", "004"]
    assert_frame_equal(from_topic(json_lines(next(feed.frames())), config), records)
