"""`oddlot replay` of the same records from each kind of file, start-up excluded."""

from benchmarks.replay import replay_rate, river_rate
from benchmarks.timing import Row, print_rows, scaled
from benchmarks.workloads import shaped

RECORDS = {
    ".csv": 500_000,
    ".csv.gz": 500_000,
    ".zip": 500_000,
    ".parquet": 500_000,
    ".jsonl": 500_000,
    ".xlsx": 100_000,
}


def measure() -> list[Row]:
    workload = shaped(scaled(max(RECORDS.values())), segments=100)
    peer = "river stack, from CSV", river_rate(workload)
    return [
        Row(f"replay, from {suffix}", replay_rate(workload.head(scaled(records)), suffix), "records/s", *peer)
        for suffix, records in RECORDS.items()
    ]


if __name__ == "__main__":
    print_rows(measure())
