"""The quality benchmark's own arithmetic, and a floor under the recall that it measures on the simulated feed."""

import numpy as np
import polars as pl
import pytest

from benchmarks.quality import replay
from benchmarks.quality_errors import LEAST_FACTOR, VARIANTS, WARM_UP, Trial, recall, trials
from oddlot._replay.simulation import PLANTED, simulate

FIELDS = {
    "time": "EXECUTION_TIMESTAMP",
    "reporter": "BANK_NAME",
    "segment": ["CCY1", "CCY2"],
    "values": ["AMOUNT1", "AMOUNT2", "RATE"],
}
FLOORS = {"standard": 0.95, "round": 0.95, "other": 0.95, "together": 0.7, "bursts": 0.95, "short": 0.95}


@pytest.fixture(scope="module")
def stream():
    return simulate(14, per_day=4_000)


def test_recall_counts_errors_within_the_budget_after_the_warm_up():
    marks = pl.Series(PLANTED, ["slip" if row in (300, 400, 500, 600) else None for row in range(1_000)])
    scores = np.zeros(1_000)
    scores[:200], scores[900:907], scores[[300, 400, 500, 600]] = 9, 5, [8, 4, 3, np.nan]
    assert recall(Trial(pl.DataFrame(), marks.to_frame()), scores) == 1 / 4


@pytest.mark.parametrize("variant", VARIANTS)
def test_exactly_the_marked_rows_change_and_by_much(stream, variant):
    clean, planted = next(trials(variant, stream, FIELDS, seed=1))
    ratios = planted.select(FIELDS["values"]).to_numpy() / clean.select(FIELDS["values"]).to_numpy()
    marked = planted[PLANTED].is_not_null().to_numpy()
    assert ((ratios > LEAST_FACTOR) | (ratios < 1 / LEAST_FACTOR)).any(axis=1).tolist() == marked.tolist()
    assert (ratios[~marked] == 1).all()
    assert 0.002 < marked.mean() < 0.006 and marked.argmax() >= int(WARM_UP * len(clean))


@pytest.mark.parametrize("variant", VARIANTS)
def test_recall_stays_above_its_floor(stream, variant):
    recalls = [
        recall(trial, replay(trial.planted, FIELDS).scores["score"].to_numpy())
        for trial in trials(variant, stream, FIELDS, seed=1)
    ]
    assert np.mean(recalls) >= FLOORS[variant]
