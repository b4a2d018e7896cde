import numpy as np
import pytest

from oddlot._replay.reading.splitting import _running_count


@pytest.mark.parametrize("length", [1, 63, 64, 65, 128, 1_000])
def test_the_running_count_is_a_cumulative_sum(length):
    marks = np.random.default_rng(length).random(length) < 0.4
    assert _running_count(marks)(np.arange(length + 1)).tolist() == [0, *marks.cumsum()]
