import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import oddlot
from oddlot import OddlotError
from oddlot._detectors.sequence.series import LEVELS, LOG_RETURNS, STEPS, Scaling, attention_divergences
from oddlot._replay.scanning import sequence

JUMP = 380


@pytest.fixture(scope="module")
def prices():
    returns = np.random.default_rng(0).normal(0.005, 0.01, 400)
    returns[JUMP] = -0.1
    return pl.DataFrame({"day": range(400), "close": 100 * np.exp(returns.cumsum())})


@pytest.fixture(scope="module")
def trained(prices, tmp_path_factory):
    path, progress = tmp_path_factory.mktemp("model") / "model.npz", []
    scan = oddlot.scan(prices, "lstm", "close", window=5, epochs=2, save_model=path, progress=progress.append)
    assert progress == [0.5, 1]
    return scan, path


def test_an_anomaly_is_dated_to_its_own_step(trained):
    scan, _ = trained
    assert np.nanargmax(scan.score) == JUMP
    assert scan.outlier[JUMP]
    assert scan.score[JUMP] > 10 * scan.score[JUMP + 1 :].max()
    assert np.isnan(scan.score).tolist() == [True] * 4 + [False] * 396
    assert scan.outlier.mean() < 0.15


def test_the_note_names_only_the_rows_that_were_fitted(trained):
    # Of 336 windows in the first 340 rows, 34 are held out, and 288 of the others fill whole batches.
    assert "fitted to rows 15 to 306, and checked on the next 34." in trained[0].notes[-1]


def test_the_network_shows_its_work(trained):
    scan, _ = trained
    assert_allclose(scan.arrays["errors"][4:, -1], scan.score[4:], rtol=1e-5)
    assert_allclose(scan.arrays["attention"][4:].sum(axis=1), 1, rtol=1e-5)
    assert scan.arrays["latent"].shape == (400, 64)
    assert scan.tables["training"]["loss"].is_sorted(descending=True)
    assert scan.tables["divergence"]["comparison"][0] == "anomalous vs ordinary"


def test_a_saved_model_scores_the_same_in_any_row_order(prices, trained):
    scan, path = trained
    again = oddlot.scan(prices.reverse(), "lstm", "close", time="day", model=path)
    assert_array_equal(again.score[::-1], scan.score)
    assert again.threshold == scan.threshold


def test_an_absurd_price_is_an_outlier(prices, trained):
    for absurd in (0, -5, 1e300):
        scan = oddlot.scan(prices["close"].clone().scatter(100, absurd), "lstm", model=trained[1])
        assert scan.outlier[100]
        assert np.isfinite(scan.score[4:]).all()


def test_the_write_ups_settings_score_every_step_of_separate_windows(prices):
    scan = oddlot.scan(prices.head(398), "lstm", "close", window=5, epochs=1, classic=True)
    assert np.isnan(scan.score).tolist() == [False] * 395 + [True] * 3
    assert_allclose(scan.score[:5], scan.arrays["errors"][0], rtol=1e-5)


def test_a_wrong_model_is_refused(prices, trained, tmp_path):
    (tmp_path / "text").write_text("not a model")
    np.savez(tmp_path / "newer.npz", **dict(np.load(trained[1])) | {"format": 99})
    for path, message in [("text", "it is not one"), ("absent", "No such file"), ("newer.npz", "format 99")]:
        with pytest.raises(OddlotError, match=message):
            oddlot.scan(prices, "lstm", "close", model=tmp_path / path)
    with pytest.raises(OddlotError, match="trained on close"):
        oddlot.scan(prices, "lstm", "day", model=trained[1])


def test_too_few_rows_and_a_missing_extra_each_get_one_message(prices, monkeypatch):
    with pytest.raises(OddlotError, match="at least 100 rows"):
        oddlot.scan(prices.head(50), "lstm", "close")
    monkeypatch.setattr(sequence, "find_spec", lambda name: None)
    with pytest.raises(OddlotError, match=r"pip install '.*\[sequence\]'"):
        oddlot.scan(prices, "lstm", "close")


def test_only_a_wandering_series_is_modelled_by_its_steps(prices):
    walk, cycle = prices["close"].to_numpy(), np.resize([5.0, 6, 6, 6, 5, 1, 1], 400)
    assert Scaling.robust(np.c_[walk, walk - 150, cycle, np.ones(400)]).form.tolist() == [
        LOG_RETURNS,
        STEPS,
        LEVELS,
        LEVELS,
    ]


def test_divergence():
    found = attention_divergences(np.array([[0.5, 0.5], [0.25, 0.75], [0.25, 0.75]]), np.array([True, False, False]))
    assert found == pytest.approx({"anomalous vs ordinary": 0.5 * np.log(4 / 3), "ordinary vs ordinary": 0})
