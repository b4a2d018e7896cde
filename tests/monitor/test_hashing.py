import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from oddlot._monitor.cells import parse_labels
from oddlot._monitor.hashing import hash_texts, hashed_labels


def test_hashes_are_fnv1a_as_saved_state_expects():
    assert hash_texts(pl.Series(["a", "foobar", None])).tolist() == [
        0xAF63DC4C8601EC8C,
        0x85944171F73967E8,
        0xCBF29CE484222325,
    ]


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.lists(st.none() | st.text("-07.a \t\xa0é", max_size=4), max_size=2))
def test_the_short_cut_gives_the_same_labels(cells):
    cells = pl.Series(cells, dtype=pl.String)
    labels, hashes = hashed_labels(cells)
    assert labels.to_list() == parse_labels(cells).to_list()
    assert hashes.tolist() == hash_texts(labels).tolist()
