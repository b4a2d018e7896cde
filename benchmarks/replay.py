"""`oddlot replay` from CSV beside the river stack, with default settings.

To exclude start-up, the command's own code runs in this process, after a short replay has loaded the kernels. Opening
the file and inferring its formats count. A river stack, whose pace is steady, is timed on the file's first records.
"""

from pathlib import Path

from benchmarks.river_stack import LearningStack, RiverStack, csv_records
from benchmarks.timing import Row, print_rows, scaled, scratch, timed
from benchmarks.workloads import Workload, has_real_data, real_feed, real_stream, shaped
from oddlot._replay.replaying import FileReplay

FEW, FOR_A_PEER = 3_000, 40_000


def replay_rate(workload: Workload, suffix: str = ".csv", repeats: int = 1) -> float:
    """Records a second, by the wall clock."""

    def replay(path: Path) -> None:
        FileReplay([str(path)], workload.config, sort=False, outputs={}, store=None).run(lambda *_: None)

    with scratch() as folder:
        replay(workload.head(FEW).write(Path(folder, f"few{suffix}")))
        whole = workload.write(Path(folder, f"all{suffix}"))
        return len(workload.frame) / timed(lambda: replay(whole), repeats).wall


def river_rate(workload: Workload, kind: type[RiverStack] = RiverStack) -> float:
    with scratch() as folder:
        path = workload.head(scaled(FOR_A_PEER)).write(Path(folder, "first.csv"))
        stack = kind(workload.config)
        seconds = timed(lambda: stack.run(csv_records(path))).wall
    return stack.received / seconds


def beside_river(work: str, workload: Workload, target: str = "", repeats: int = 1) -> Row:
    rate = replay_rate(workload, repeats=repeats)
    return Row(f"replay, {work}", rate, "records/s", "river stack", river_rate(workload), target)


def wide_feed() -> list[Row]:
    feed = real_feed("credits_2024", scaled(500_000))
    ours = f"replay, credits_2024, {feed.frame.width} columns", replay_rate(feed), "records/s"
    return [
        Row(*ours, "river stack", river_rate(feed), "8 times"),
        Row(*ours, "river stack that learns from corrections", river_rate(feed, LearningStack), "30 times"),
    ]


def measure() -> list[Row]:
    rows = []
    if has_real_data():
        narrow = real_stream("credit_2024", scaled(1_000_000))
        rows = [*wide_feed(), beside_river("credit_2024, 2 fields", narrow, "20 times", repeats=2)]
    return [*rows, beside_river("20 fields, 1,000 segments", shaped(scaled(100_000), 20), "6 times")]


if __name__ == "__main__":
    print_rows(measure())
