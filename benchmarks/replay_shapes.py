"""`oddlot replay` from CSV over few and many fields, segments and columns, start-up excluded."""

from benchmarks.replay import beside_river
from benchmarks.timing import Row, print_rows, scaled
from benchmarks.workloads import has_real_data, real_stream, real_wide_day, shaped, simulated_fx

# Records, value fields and segments.
SHAPES = ((500_000, 2, 10), (500_000, 2, 1_000), (500_000, 2, 100_000), (300_000, 5, 1_000))


def measure() -> list[Row]:
    rows = [
        beside_river(f"{fields} fields, {segments:,} segments", shaped(scaled(records), fields, segments))
        for records, fields, segments in SHAPES
    ]
    if has_real_data():
        rows.append(beside_river("real FX day, 112 columns", real_wide_day(scaled(200_000))))
        rows.append(beside_river("retail_h1, 2 fields", real_stream("retail_h1", scaled(1_000_000))))
    return [*rows, beside_river("simulated FX, 3 fields", simulated_fx(scaled(1_000_000)))]


if __name__ == "__main__":
    print_rows(measure())
