import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import oddlot
from oddlot import OddlotError
from oddlot._replay.scanning import METHODS, TRANSFORMS

QUICK = [method for method in METHODS if method != "lstm"]
PLANTED = 777


@pytest.fixture
def trades():
    random = np.random.default_rng(0)
    amount = random.lognormal(10, 0.5, 2000)
    amount[PLANTED] *= 1000
    return pl.DataFrame(
        {"amount": amount, "rate": random.normal(3.7, 0.05, 2000), "bank": random.choice([*"abc"], 2000)}
    )


@pytest.mark.parametrize("method", QUICK)
def test_a_planted_error_is_an_outlier_near_the_top(trades, method):
    scan = oddlot.scan(trades, method, ["amount", "rate"], transform="log")
    assert scan.table.drop("score", "outlier").equals(trades)
    assert scan.outlier[PLANTED]
    assert (scan.score > scan.score[PLANTED]).sum() <= (5 if method == "iforest" else 0)
    assert scan.explanation.is_empty() or scan.explanation["field"][PLANTED] == "amount"
    assert_array_equal(scan.score, oddlot.scan(trades, method, transform="log").score)


@pytest.mark.parametrize("method", QUICK)
def test_values_that_a_transform_cannot_take_are_counted_and_keep_their_rows(trades, method):
    trades = trades.with_columns(trades["amount"].scatter([1, 2, 3, 4, 5, 6], [0.0, -1, -2, None, np.nan, np.inf]))
    scan = oddlot.scan(trades, method, "amount", transform="boxcox")
    assert scan.table["score"].is_null().arg_true().to_list() == [1, 2, 3, 4, 5, 6]
    assert not scan.outlier[1:7].any()
    assert "Values of amount left out: 3 missing or unreadable, 1 zero, 2 negative." in scan.notes


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", QUICK)
@pytest.mark.parametrize("transform", [None, *TRANSFORMS])
@pytest.mark.parametrize(
    "values",
    [[5.0] * 300, [0.0] * 300, [7.0], [1.0, 2.0], [-1.0] * 30, [1.7e308, -1.7e308, 5e-324, *range(50)]],
    ids=["constant", "zeros", "one", "two", "negative", "absurd"],
)
def test_awkward_columns_get_a_result_or_one_message(method, transform, values):
    try:
        scan = oddlot.scan(values, method, transform=transform)
    except OddlotError as error:
        assert "needs at least" in str(error)
        return
    assert len(scan.explained_table) == len(values)
    assert not np.isinf(scan.score).any()
    assert len(set(values)) > 1 or not scan.outlier.any()
    assert_array_equal(np.isnan(scan.score), scan.transformed.to_series().is_null())


@pytest.mark.parametrize(
    ("method", "values", "options", "message"),
    [
        ("madd", "amount", {}, "Did you mean 'mad'"),
        ("mad", "amont", {}, "Did you mean 'amount'"),
        ("mad", "bank", {}, "'bank' does not hold numbers"),
        ("mad", [], {}, "numeric columns"),
        ("mad", "amount", {"alfa": 3}, "Did you mean 'alpha'"),
        ("mad", "amount", {"alpha": np.nan}, "`alpha` must be a number"),
        ("mad", "amount", {"transform": "box-cox"}, "Did you mean 'boxcox'"),
        ("mad", "amount", {"transform": "pct-change", "time": "bank"}, "cannot be read as times"),
        ("knn", "amount", {"k": 0}, "`k` must be a whole number"),
        ("iforest", "amount", {"categories": "amount"}, "as a value and as a category"),
        ("bootlier", "amount", {"resample_size": 4}, "`resample_size` above 4"),
        ("bootlier", "amount", {"resamples": 10**6, "trim": 500}, "at most 50,000"),
    ],
)
def test_a_wrong_call_names_its_cause(trades, method, values, options, message):
    with pytest.raises(OddlotError, match=message):
        oddlot.scan(trades, method, values, **options)


@pytest.mark.parametrize("data", ["trades.csv", np.zeros((2, 2, 2)), [], pl.DataFrame({"a": [None, None]})])
def test_what_is_not_a_table_of_numbers_is_refused(data):
    with pytest.raises(OddlotError):
        oddlot.scan(data, "mad")


def test_a_repeated_outlier_in_a_short_table_is_marked():
    assert np.flatnonzero(oddlot.scan([1e6, 1e6, *range(48)], "mahalanobis").outlier).tolist() == [0, 1]


def test_an_option_of_another_method_is_noted(trades):
    assert "mad does not use `k`." in oddlot.scan(trades, "mad", k=3).notes


def test_pandas_keeps_its_index_and_its_own_columns():
    index = pd.Index(list("aabcde"), name="deal")
    frame = pd.DataFrame({7: ["1,000", 1001, 1002, None, 999, 5e6], "score": list("uvwxyz")}, index=index)
    table = oddlot.scan(frame, "mad", 7).table
    assert table.index.equals(index)
    assert list(table.columns) == [7, "input_score", "score", "outlier"]
    assert table["outlier"].tolist() == [False] * 5 + [True]
    assert list(frame.columns) == [7, "score"]
    assert oddlot.scan(pd.Series(range(6), index), "sd").table.index.equals(index)


def test_numpy_pandas_and_polars_agree(trades):
    numbers = trades.drop("bank")
    for data in (numbers.to_numpy(), trades.to_pandas(), trades.lazy()):
        assert_array_equal(oddlot.scan(data, "mahalanobis").score, oddlot.scan(numbers, "mahalanobis").score)


@pytest.mark.parametrize("transform", ["none", "log", "boxcox", "asinh"])
def test_bounds_are_in_the_original_units(trades, transform):
    scan = oddlot.scan(trades, "double-mad", "amount", transform=transform, group="bank")
    inside = scan.explained_table.select(pl.col("amount").is_between("expected_low", "expected_high")).to_series()
    assert_array_equal(inside, ~scan.outlier)
    assert 0 < scan.outlier.mean() < 0.1


def test_each_group_is_judged_as_if_alone(trades):
    trades = trades.with_columns(pl.col("bank").replace("c", None))
    together = oddlot.scan(trades, "iqr", "amount", group="bank", transform="pct-change").table
    for part in together.partition_by("bank"):
        assert_allclose(part["score"], oddlot.scan(part["amount"], "iqr", transform="pct-change").score)


@pytest.mark.parametrize("method", ["mad", "bootlier"])
@pytest.mark.parametrize(("side", "expected"), [("both", [0, 1]), ("lower", [0]), ("upper", [1])])
def test_sides(method, side, expected):
    values = np.r_[-1e6, 1e6, np.random.default_rng(0).uniform(size=500)]
    assert np.flatnonzero(oddlot.scan(values, method, side=side).outlier).tolist() == expected


def test_changes_follow_the_time_column_and_rows_keep_their_places():
    frame = pl.DataFrame({"day": ["2024-01-03", "2024-01-01", None, "2024-01-02"], "close": [55, 100, 1, 110]})
    scan = oddlot.scan(frame, "sd", "close", time="day", transform="pct-change")
    assert scan.transformed["close"].to_list() == [-50, None, None, 10]


def test_the_forest_isolates_a_rare_category_and_says_so(trades):
    trades = trades.with_columns(trades["bank"].scatter(5, "once"), trades["rate"].scatter(5, 3.7))
    scan = oddlot.scan(trades, "iforest", "rate", categories="bank")
    assert scan.outlier[5]
    assert scan.explanation["field"][5] == "bank"
    assert scan.tables["quantiles"]["score"].max() == scan.score.max()
    assert_array_equal(
        oddlot.scan(trades, "iforest", "rate", categories="bank", threshold=0.6).outlier, scan.score > 0.6
    )


def test_bootlier_picks_a_transform_and_gives_its_plot(trades):
    scan = oddlot.scan(trades.with_columns(pl.col("rate") - 3.7), "bootlier", resamples=2000)
    assert scan.tables["transforms"]["transform"].to_list() == ["log", "asinh"]
    assert np.flatnonzero(scan.outlier).tolist() == [PLANTED]
    assert scan.tables["tests"]["verdict"].to_list() == ["outliers: 0 low, 1 high", "no outliers"]
    assert scan.tables["tests"]["index"][0] > 0.1
    assert scan.arrays["statistics"].shape == (2, 2000)
    assert set(scan.tables["plot"]["field"]) == {"amount", "rate"}


def test_bootlier_by_group_abstains_on_a_thin_one(trades):
    scan = oddlot.scan(trades.with_columns(trades["bank"].scatter(0, "thin")), "bootlier", "amount", group="bank")
    assert np.flatnonzero(scan.outlier).tolist() == [PLANTED]
    assert scan.tables["tests"]["verdict"][0].startswith("too few values")
