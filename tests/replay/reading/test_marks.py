import numpy as np
import pytest

from oddlot._replay.reading.marks import after, before, between_pairs, count_between, is_marked, marks_of


@pytest.mark.parametrize("length", [1, 63, 64, 65, 128, 1_000])
@pytest.mark.parametrize("share", [0.01, 0.4])
def test_marks_agree_with_plain_arrays(length, share):
    found, places = np.random.default_rng(length).random(length) < share, np.arange(length)
    marks = marks_of(found)
    assert is_marked(marks, places).tolist() == found.tolist()
    assert is_marked(after(marks), places).tolist() == [True, *found[:-1]]
    assert is_marked(before(marks), places).tolist() == [*found[1:], False]
    assert is_marked(between_pairs(marks), places).tolist() == (found.cumsum() % 2 == 1).tolist()
    ends = np.arange(0, length + 1, 7)
    assert count_between(marks, ends).cumsum().tolist() == [found[:end].sum() for end in ends]
