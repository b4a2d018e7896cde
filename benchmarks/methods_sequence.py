"""The autoencoder on the S&P 500, beside the write-up's settings and plain |return|.

Run with `python -m benchmarks.methods_sequence`. It trains six models.
"""

import time
from collections.abc import Callable
from datetime import date

import numpy as np
import polars as pl

from benchmarks.timing import SHARED
from oddlot._detectors.sequence.autoencoder import THRESHOLD_QUANTILE, Autoencoder
from oddlot._detectors.sequence.series import HELD_OUT, training_span

WINDOW, EPOCHS, SEEDS, PLANTED = 10, 10, (0, 1, 2), 200
Scorer = Callable[[np.ndarray], np.ndarray]


def load() -> pl.DataFrame:
    prices = pl.read_csv(SHARED / "data/papers/GSPC.csv", columns=["Date", "Close"], try_parse_dates=True)
    return prices.filter(pl.col("Date").is_between(date(1980, 1, 2), date(2020, 11, 4)))


def judge(prices: pl.DataFrame, score: Scorer, threshold: float, seed: int) -> dict[str, float]:
    closes, split = prices["Close"].to_numpy(), training_span(len(prices))
    flagged = score(closes) > threshold
    march = prices["Date"].dt.truncate("1mo").to_numpy() == np.datetime64("2020-03-01")
    random, caught, dated = np.random.default_rng(seed), [], []
    for day in random.choice(np.arange(split, len(closes) - 2 * WINDOW), PLANTED, replace=False):
        # Replacing one return moves every later close. The stretch keeps the windows' alignment.
        start = (day // WINDOW - 2) * WINDOW
        stretch, at = closes[start : start + 5 * WINDOW].copy(), day - start
        stretch[at:] *= stretch[at - 1] / stretch[at] * (1 + random.choice([-0.05, 0.05]))
        scores = score(stretch)
        caught.append(scores[at] > threshold)
        dated.append(scores[at] > scores[at + 1 : at + 10].max())
    return {
        "March 2020 days": int(flagged[march].sum()),
        "test days %": 100 * flagged[split:].mean(),
        "planted flagged %": 100 * np.mean(caught),
        "planted dated %": 100 * np.mean(dated),
    }


def absolute_returns(closes: np.ndarray) -> np.ndarray:
    return np.abs(np.diff(np.log(closes), prepend=np.nan))


def main() -> None:
    prices, rows = load(), []
    series, span = prices.select("Close").to_numpy(), training_span(len(prices))
    for seed in SEEDS:
        for name, classic in (("oddlot", False), ("write-up", True)):
            started = time.process_time()
            model = Autoencoder.train(series, WINDOW, EPOCHS, classic, seed, lambda share: None)
            seconds = time.process_time() - started
            figures = judge(
                prices, lambda closes, model=model: model.score(closes[:, None]).score, model.threshold, seed
            )
            rows.append({"settings": name, "seed": seed, **figures, "training CPU s": seconds})
        held_out = absolute_returns(series[:, 0])[int((1 - HELD_OUT) * span) : span]
        figures = judge(prices, absolute_returns, np.quantile(held_out, THRESHOLD_QUANTILE), seed)
        rows.append({"settings": "|return|", "seed": seed, **figures})
    with pl.Config(tbl_rows=-1, float_precision=1):
        print(pl.DataFrame(rows).sort("settings", "seed"))


if __name__ == "__main__":
    main()
