"""Published results, through the Python API."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import oddlot
from tests.support import shared

# Rosenmai's examples.
A = [1, 4, 4, 4, 5, 5, 5, 5, 7, 7, 8, 10, 16, 30]
B = [1, 2, 3, 3, 4, 4, 4, 5, 5.5, 6, 6, 6.5, 7, 7, 7.5, 8, 9, 12, 52, 90]


@pytest.mark.parametrize(
    ("values", "method", "low", "high", "outliers"),
    [
        (A, "sd", 7.928571 - 3 * 7.269158, 7.928571 + 3 * 7.269158, [30]),
        (B, "sd", 12.125 - 3 * 21.210024, 12.125 + 3 * 21.210024, [90]),
        (A, "mad", 0.5, 9.5, [10, 16, 30]),
        (B, "mad", 0, 12, [52, 90]),
        (A, "double-mad", 3.5, 11, [1, 16, 30]),
        (B, "double-mad", 0, 10.5, [12, 52, 90]),
        (A, "iqr", -1, 13, [16, 30]),
        (B, "iqr", -1.4375, 13.0625, [52, 90]),
    ],
)
def test_fences(values, method, low, high, outliers):
    scan = oddlot.scan(values, method)
    assert np.array(values)[scan.outlier].tolist() == outliers
    assert scan.tables["fences"].select("low", "high").row(0) == pytest.approx((low, high), abs=1e-5)


@pytest.mark.parametrize(("values", "power"), [(A, 0.033613), (B, -0.276926)])
def test_box_cox_power(values, power):
    found = oddlot.scan(values, "sd", transform="boxcox").tables["transforms"]["power"].item()
    assert found == pytest.approx(power, abs=1e-6)


def top_five(method, **options):
    stocks = pl.read_csv(shared("data/papers/stocks.csv"))
    table = oddlot.scan(stocks, method, transform="pct-change", **options).table
    return dict(table.top_k(5, by="score").sort("score", descending=True).select("Date", "score").rows()), table


def test_the_stocks_by_mahalanobis_distance():
    top, table = top_five("mahalanobis")
    assert list(top) == ["10/13/2008", "11/26/2008", "4/9/2009", "11/28/2008", "1/21/2009"]
    assert list(top.values()) == pytest.approx([126.992257, 121.360808, 100.466343, 98.117362, 95.630501])
    assert table["score"].sum() == pytest.approx(3 * 2516)


def test_the_stocks_by_nearest_neighbours():
    top, _ = top_five("knn", k=3)  # The tutorial's four count the point itself.
    assert list(top) == ["10/13/2008", "11/26/2008", "10/7/2008", "11/28/2008", "9/30/2008"]
    assert list(top.values()) == pytest.approx([15.642827, 14.212749, 13.751302, 13.139586, 12.599739])
    assert list(top_five("knn", k=4)[0])[3:] == ["12/8/2008", "11/28/2008"]


@pytest.mark.parametrize(("name", "published"), [("mammography", 0.86), ("annthyroid", 0.82), ("satellite", 0.71)])
def test_lius_areas_under_the_curve(name, published):
    table = pl.read_parquet(shared(f"data/labelled/{name}.parquet"))
    scores = [oddlot.scan(table.drop("label"), "iforest", seed=seed).score for seed in range(8)]
    assert np.mean([roc_auc_score(table["label"], score) for score in scores]) == pytest.approx(published, abs=0.03)
