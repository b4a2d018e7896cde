"""What ten times the records, segments, columns or reporters cost `oddlot replay`, and what a thin segment holds.

Times exclude start-up. Memory is the whole process's peak.
"""

import math
from pathlib import Path

from benchmarks.timing import Row, Timing, print_rows, scaled, scratch, timed_command
from benchmarks.workloads import shaped

NO_EVICTIONS = '[limits]\nmemory = "16GB"\n'  # They would flatter the growth.


def replay(records: int, segments: int, **shape: int) -> Timing:
    with scratch() as folder:
        workload = shaped(records, segments=segments, **shape)
        path = workload._replace(toml=workload.toml + NO_EVICTIONS).write(Path(folder, "records.csv"))
        return timed_command("replay", path, "--json", cwd=folder)


def growth(work: str, small: Timing, large: Timing, start_up: Timing) -> list[Row]:
    more, less = large.wall - start_up.wall, small.wall - start_up.wall
    time = more / less if min(more, less) > 0 else math.nan
    return [
        Row(f"{work}: time", time, "times", target="about 10 at most"),
        Row(f"{work}: memory", large.peak_bytes / small.peak_bytes, "times", target="about 10 at most"),
    ]


def measure() -> list[Row]:
    records, segments = scaled(300_000), scaled(30_000)
    replay(1_000, 10)  # In case the kernels are not compiled yet.
    start_up, base = replay(1_000, 10), replay(records, 10)
    thin = replay(records, segments)
    per_segment = (thin.peak_bytes - base.peak_bytes) / segments / 1_000
    return [
        *growth("replay, ten times the records", base, replay(10 * records, 10), start_up),
        *growth("replay, ten times the segments", replay(records, segments // 10), thin, start_up),
        *growth("replay, ten times the columns", *(replay(records, 10, others=n) for n in (4, 94)), start_up),
        *growth("replay, ten times the reporters", base, replay(records, 10, reporters=200), start_up),
        Row("a segment with 10 records of 2 fields", per_segment, "KB", target="4 KB"),
    ]


if __name__ == "__main__":
    print_rows(measure())
