"""How well `precedent` foresees senders' own corrections in two real feeds, beside two learners.

    python -m benchmarks.quality_precedent [--no-peers]

A new trade is wrong in the columns that its first correction changed. Errors that nobody corrected count as right, so
every precision is a lower bound. Every method sees only the past, and the first tenth of the trades is not judged.
oddlot counts as right only if it names a changed column too. The peers name none, and need only pick the trade.
"""

import sys
import tomllib
from typing import Any

import numpy as np
import polars as pl

import oddlot
from benchmarks.quality import show
from benchmarks.quality_rules import FEED_NAMES, FEEDS, amount, date

ID, ORIGINAL, ACTION, TIME = (
    "Dissemination Identifier",
    "Original Dissemination Identifier",
    "Action type",
    "Event timestamp",
)
OF_THE_MESSAGE = (ID, ORIGINAL, ACTION, TIME, "Event type", "Amendment indicator")
BUDGETS = (0.001, 0.01)
REFIT_EVERY, TRAINED_ON, RIGHT_ONES_KEPT = 16_384, 131_072, 0.2
NEVER = 2**31


def differs(name: str) -> pl.Expr:
    """Letter case, 5% of a number and less than a day of a timestamp are no change."""
    names = (name, f"{name} corrected")
    (old, new), texts = map(amount, names), [pl.col(each).str.to_lowercase() for each in names]
    before, after = (pl.col(each).str.to_datetime("%FT%TZ", strict=False) for each in names)
    is_near = ((old - new).abs() * 20 <= pl.max_horizontal(old.abs(), new.abs())).fill_null(False)
    return texts[0].ne_missing(texts[1]) & ~is_near & ((after - before).dt.total_days() != 0).fill_null(True)


def labelled_trades(feed: pl.DataFrame) -> pl.DataFrame:
    """The new trades, with their `row`, the columns `changed`, and the row at which that became `known`."""
    names, rows = [name for name in feed.columns if name not in OF_THE_MESSAGE], feed.with_row_index("row")
    trades = rows.filter(pl.col(ACTION) == "NEWT")
    firsts = rows.filter(pl.col(ACTION) == "CORR").filter(pl.col(ORIGINAL).is_first_distinct())
    pairs = trades.join(firsts, left_on=ID, right_on=ORIGINAL, suffix=" corrected")
    changed = pl.concat_list(pl.when(differs(name)).then(pl.lit(name)) for name in names).list.drop_nulls()
    found = pairs.select("row", changed=changed, known="row corrected").filter(pl.col("changed").list.len() > 0)
    return trades.join(found, "row", "left", maintain_order="left").with_columns(pl.col("known").fill_null(NEVER))


def categories(trades: pl.DataFrame) -> np.ndarray:
    """Each cell as a small number: a date's distance from the event, a number's size, or a hash of its text."""

    def token(name: str) -> pl.Expr:
        days, number = (date(name) - date(TIME)).dt.total_days(), amount(name)
        sized = pl.coalesce(
            days.sign() * (days.abs() + 1).log(3).ceil(), number.sign() * (number.abs().log10() + 20).floor()
        )
        return (pl.coalesce(sized.cast(pl.String), pl.col(name).str.to_lowercase()).hash() % 251).alias(name)

    names = [name for name in trades.columns if name not in (*OF_THE_MESSAGE, "row", "changed", "known")]
    return trades.select(map(token, names)).to_numpy().astype(np.int32)


def logistic_regression(cells: np.ndarray, rows: np.ndarray, known: np.ndarray) -> np.ndarray:
    """river's, which takes each trade as right when it comes, and as wrong when its correction does."""
    from river import linear_model, optim

    model, risks = linear_model.LogisticRegression(optim.SGD(0.01)), np.zeros(len(cells))
    features = cells + 256 * np.arange(cells.shape[1])
    corrected = np.argsort(known)[: np.count_nonzero(known < NEVER)][::-1].tolist()
    for i, row in enumerate(rows):
        while corrected and known[corrected[-1]] < row:
            if (original := corrected.pop()) < i:
                model.learn_one(dict.fromkeys(features[original].tolist(), 1.0), True)
        record = dict.fromkeys(features[i].tolist(), 1.0)
        risks[i] = model.predict_proba_one(record)[True]
        model.learn_one(record, False)
    return risks


def boosted_trees(cells: np.ndarray, rows: np.ndarray, known: np.ndarray) -> np.ndarray:
    import lightgbm

    risks, kept = np.zeros(len(cells)), np.random.default_rng(0).random(len(cells)) < RIGHT_ONES_KEPT
    settings = {"objective": "binary", "learning_rate": 0.1, "verbosity": -1, "deterministic": True, "num_threads": 1}
    for start in range(REFIT_EVERY, len(cells), REFIT_EVERY):
        past = np.arange(max(0, start - TRAINED_ON), start)
        past = past[kept[past] | (known[past] < rows[start])]
        is_wrong = known[past] < rows[start]
        weights, columns = np.where(is_wrong, 1, 1 / RIGHT_ONES_KEPT), list(range(cells.shape[1]))
        model = lightgbm.train(
            settings, lightgbm.Dataset(cells[past], is_wrong, weight=weights, categorical_feature=columns)
        )
        risks[start : start + REFIT_EVERY] = model.predict(cells[start : start + REFIT_EVERY])
    return risks


def figures(risks: np.ndarray, is_right: np.ndarray, alerts: int) -> dict[str, Any]:
    first = len(risks) // 10
    ranked = is_right[first:][np.argsort(-np.nan_to_num(risks[first:]), kind="stable")]
    shares = {f"top {budget:.1%}": ranked[: int(budget * len(ranked))].mean() for budget in BUDGETS}
    return shares | {"alerts": alerts, "confirmed": ranked[:alerts].mean()}


def judge(name: str, with_peers: bool) -> list[dict[str, Any]]:
    """The peers are given as many alerts as `precedent` raises."""
    path = FEEDS / f"{name}.parquet"
    trades = labelled_trades(pl.read_parquet(path))
    found = oddlot.replay(path, tomllib.loads(path.with_suffix(".toml").read_text("utf-8")))
    scores, (rows, known) = found.scores[trades["row"]], trades["row", "known"].cast(pl.Int64).to_numpy().T
    named = trades.select(pl.col("changed").list.contains(scores["risk_field"]).fill_null(False)).to_series().to_numpy()
    alerted = np.isin(rows, found.alerts.filter(detector="precedent")["serial"]) & (rows >= rows[len(rows) // 10])
    risks, alerts = scores["risk"].to_numpy(), int(alerted.sum())
    results = {
        "oddlot, field and all": figures(risks, named, alerts) | {"confirmed": named[alerted].mean()},
        "oddlot, any field": figures(risks, known < NEVER, alerts) | {"confirmed": (known < NEVER)[alerted].mean()},
    }
    if with_peers:
        cells = categories(trades)
        for peer, method in (("river's logistic regression", logistic_regression), ("LightGBM", boosted_trees)):
            results[peer] = figures(method(cells, rows, known), known < NEVER, alerts)
    return [{"feed": name, "method": method} | row for method, row in results.items()]


def main() -> int:
    if not FEEDS.exists():
        print("It needs the real feeds in ../shared/data/feeds.", file=sys.stderr)
        return 2
    rows = [row for name in FEED_NAMES for row in judge(name, "--no-peers" not in sys.argv)]
    show("The riskiest new trades that their senders later corrected", pl.DataFrame(rows))
    return 0


if __name__ == "__main__":
    sys.exit(main())
