import numpy as np
import pytest

from oddlot._detectors.windows import History


@pytest.mark.parametrize("size", [1, 7, 500])
def test_each_row_sees_its_own_nodes_last_rows(size):
    random = np.random.default_rng(size)
    nodes, rows = random.zipf(1.6, 1_500).clip(max=40).astype(np.int32), random.random((1_500, 2), np.float32)
    history, naive = History(2, 32), {}
    for start in range(0, 1_500, size):
        if start == 1_000:
            history.forget(np.array([1, 5]))
            naive |= {1: [], 5: []}
        past = history.extend(nodes[start : start + size], rows[start : start + size])
        for i, (node, row) in enumerate(zip(nodes[start : start + size], rows[start:], strict=False)):
            earlier = naive.setdefault(node, [])
            assert past.tape[:, past.first[i] : past.own[i]].T.tolist() == earlier[-32:]
            assert past.seen[i] == len(earlier)
            earlier.append(row.tolist())


def test_forgotten_windows_make_room_for_new_ones_which_begin_clear():
    history, lengths = History(2, 32), set()
    for turn in range(1, 60):
        nodes = np.repeat(np.arange(10 * turn, 10 * turn + 10, dtype=np.int32), 5)
        history.extend(nodes, np.full((len(nodes), 2), turn, np.float32))
        history.forget(np.arange(10 * turn - 30))
        for node in np.flatnonzero(history.count):
            assert history.cells[history.start[node] :][:16].tolist() == 2 * ([node // 10] * 5 + [0] * 3)
        lengths |= {len(history.cells)} if turn > 10 else set()
    assert len(lengths) == 1
