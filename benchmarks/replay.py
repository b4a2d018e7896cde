"""`oddlot replay` from CSV beside the river stack, with default settings.

To exclude start-up, the command's own code runs in this process, after a short replay has loaded the kernels. Opening
the file and inferring its formats count. The river stack, whose pace is steady, is timed on the file's first tenth.
"""

from pathlib import Path

from benchmarks.river_stack import RiverStack, csv_records
from benchmarks.timing import Row, print_rows, scaled, scratch, timed
from benchmarks.workloads import Workload, has_real_data, real_stream, simulated_fx
from oddlot._replay.replaying import FileReplay

FEW = 3_000


def replay_rate(workload: Workload, suffix: str = ".csv", repeats: int = 1) -> float:
    """Records a second, by the wall clock."""

    def replay(path: Path) -> None:
        FileReplay([str(path)], workload.config, sort=False, outputs={}, store=None).run(lambda *_: None)

    with scratch() as folder:
        replay(workload.head(FEW).write(Path(folder, f"few{suffix}")))
        whole = workload.write(Path(folder, f"all{suffix}"))
        return len(workload.frame) / timed(lambda: replay(whole), repeats).wall


def river_rate(workload: Workload) -> float:
    with scratch() as folder:
        path = workload.head(len(workload.frame) // 10).write(Path(folder, "first.csv"))
        stack = RiverStack(workload.config)
        seconds = timed(lambda: stack.run(csv_records(path))).wall
    return stack.received / seconds


def beside_river(work: str, workload: Workload, target: str = "", repeats: int = 1) -> Row:
    rate = replay_rate(workload, repeats=repeats)
    return Row(f"replay, {work}", rate, "records/s", "river stack", river_rate(workload), target)


def measure() -> list[Row]:
    records, rows = scaled(1_000_000), []
    if has_real_data():
        rows.append(beside_river("credit_2024, 2 fields", real_stream("credit_2024", records), "20 times", repeats=2))
        rows.append(beside_river("retail_h1, 2 fields", real_stream("retail_h1", records)))
    return [*rows, beside_river("simulated FX, 3 fields", simulated_fx(records), repeats=2)]


if __name__ == "__main__":
    print_rows(measure())
