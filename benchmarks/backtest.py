"""`oddlot backtest` from CSV, start-up included."""

from pathlib import Path

from benchmarks.scaling import growth
from benchmarks.timing import Row, Timing, print_rows, scaled, scratch, timed_command
from benchmarks.workloads import Workload, shaped, simulated_fx


def backtest(workload: Workload) -> Timing:
    with scratch() as folder:
        return timed_command("backtest", workload.write(Path(folder, "records.csv")), cwd=folder)


def measure() -> list[Row]:
    backtest(shaped(100))  # In case the kernels are not compiled yet.
    records = scaled(1_000_000)
    million = backtest(simulated_fx(records))
    # A shorter history is replayed more often, which would flatter the growth. With few segments,
    # windows are full at both sizes.
    small, large = (backtest(shaped(scaled(size), segments=10)) for size in (250_000, 2_500_000))
    return [
        Row(f"backtest, {records:,} simulated FX records", million.wall, "s", target="60 s a million"),
        Row(f"backtest, {records:,} simulated FX records: memory", million.peak_bytes / 1e6, "MB"),
        *growth("backtest, ten times the records", small, large, start_up=Timing(0, 0)),
    ]


if __name__ == "__main__":
    print_rows(measure())
