"""The classic methods beside their peers, each on one thread, and then through `oddlot scan`."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from coniferest.isoforest import IsolationForest as Coniferest
from river.anomaly import HalfSpaceTrees
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

import oddlot
from benchmarks.timing import Row, print_rows, scaled, scratch, timed, timed_command
from oddlot._detectors.bootlier.classic import Resampling, classic_p_value
from oddlot._detectors.bootlier.modes import hall_york
from oddlot._detectors.fences import MULTIPLES
from oddlot._detectors.half_space import HalfSpaceForest
from oddlot._detectors.neighbours import neighbour_distances
from oddlot._replay.simulation import simulate
from tests.detectors import naive

VALUES = ["AMOUNT1", "AMOUNT2", "RATE"]
SIZE, FEWER = max(scaled(1_000_000), 5000), max(scaled(290_000), 2000)
COPIES = {
    "its reader and writer": "import oddlot, replay.writing as w; w.write_table(oddlot.read([source]), out)",
    "Polars copy": "import polars; polars.read_csv(source, try_parse_dates=True).write_csv(out)",
    "Polars copy, times left as text": "import polars; polars.read_csv(source).write_csv(out)",
}


def measure() -> list[Row]:
    trades = simulate(days=14, per_day=SIZE // 8).head(SIZE)
    points = np.ascontiguousarray(np.log(trades.select(VALUES).drop_nulls().to_numpy()))[:FEWER]
    with threadpool_limits(1):
        rows = [_half_space(points), _isolation(points), _bootlier(points[:1024, 0]), _neighbours(points)]
    with scratch() as folder:
        source = Path(folder) / "trades.csv"
        trades.write_csv(source)
        rows += _fences_through_the_command(source)
        trades.head(FEWER).write_csv(source)
        return rows + _others_through_the_command(source)


def _half_space(points: np.ndarray) -> Row:
    points = (points - points.min(axis=0)) / np.ptp(points, axis=0)
    records, learn = [dict(enumerate(point)) for point in points[:20_000].tolist()], np.ones(len(points), np.bool_)

    def river() -> None:
        model = HalfSpaceTrees(seed=42)
        for record in records:
            model.score_one(record)
            model.learn_one(record)

    ours = len(points) / timed(lambda: HalfSpaceForest(len(VALUES)).update(points, learn), 5).cpu
    return Row(
        "Half-space trees, score and learn", ours, "records/s", "river", len(records) / timed(river, 2).cpu, "100×"
    )


def _isolation(points: np.ndarray) -> Row:
    peers = {
        "scikit-learn": timed(lambda: IsolationForest(n_jobs=1).fit(points).score_samples(points), 2).cpu,
        "coniferest": timed(lambda: Coniferest(n_jobs=1).fit(points).score_samples(points), 2).cpu,
    }
    ours, fastest = timed(lambda: oddlot.scan(points, "iforest"), 3).cpu, min(peers, key=peers.__getitem__)
    return Row(f"Isolation forest, fit and score {len(points):,} rows", ours, "s", fastest, peers[fastest], "3×")


def _bootlier(window: np.ndarray) -> Row:
    random = np.random.default_rng(0)
    ours = timed(lambda: classic_p_value(np.sort(window), Resampling(1000, None, 2), 0.01, random), 10).cpu
    plain = timed(lambda: naive.bootlier_p_value(window, hall_york(0.01), random), 2).cpu
    return Row("Bootlier test of one window, unguarded", 1000 * ours, "ms", "naive form", 1000 * plain, "50×")


def _neighbours(points: np.ndarray) -> Row:
    ours = timed(lambda: neighbour_distances(points, 5, threads=1), 2).cpu
    peer = timed(lambda: NearestNeighbors(n_neighbors=5, n_jobs=1).fit(points).kneighbors()).cpu
    return Row(f"kNN distances of {len(points):,} rows", ours, "s", "scikit-learn", peer, "1×")


def _fences_through_the_command(source: Path) -> list[Row]:
    def copy(script: str) -> float:
        command = [sys.executable, "-c", f"import sys; source, out = sys.argv[1:]; {script}", source, f"{source}.csv"]
        return timed(lambda: subprocess.run(command, check=True), 2).wall

    slowest = max(_scan(source, method, "--values", "AMOUNT1", "--transform", "log") for method in MULTIPLES)
    work = f"oddlot scan, slowest fence, {SIZE:,} rows"
    return [Row(work, slowest, "s", peer, copy(script), "0.5×") for peer, script in COPIES.items()]


def _others_through_the_command(source: Path) -> list[Row]:
    options = "--values", ",".join(VALUES), "--transform", "log"
    methods = "hst", "iforest", "bootlier", "mahalanobis", "knn"
    return [Row(f"oddlot scan, {method}, {FEWER:,} rows", _scan(source, method, *options), "s") for method in methods]


def _scan(source: Path, method: str, *options: str) -> float:
    return timed_command("scan", source, "--method", method, *options, "--out", f"{source}.csv", repeats=2).wall


if __name__ == "__main__":
    print_rows(measure())
