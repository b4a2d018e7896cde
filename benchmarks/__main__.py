"""`python -m benchmarks [NAME...]` prints one table from the named speed benchmarks, or from all."""

import argparse
import re
import sys
import time
import traceback
from importlib import import_module
from pathlib import Path

from benchmarks.timing import Row, print_rows


def speed_benchmarks() -> list[str]:
    """The modules that define `measure()`, found without importing them, since some need optional libraries."""
    paths = sorted(Path(__file__).parent.glob("*.py"))
    return [path.stem for path in paths if re.search(r"^def measure\(", path.read_text("utf-8"), re.MULTILINE)]


def main(arguments: list[str] | None = None) -> int:
    known = speed_benchmarks()
    parser = argparse.ArgumentParser("python -m benchmarks", description="BENCH_SCALE=0.02 makes it a smoke test.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(known)}")
    names = parser.parse_args(arguments).names or known
    if unknown := [name for name in names if name not in known]:
        parser.error(f"there is no benchmark {unknown[0]!r}; choose from {', '.join(known)}")
    rows: list[Row] = []
    failed = []
    for name in names:
        print(f"Measuring {name}…", file=sys.stderr)
        began = time.monotonic()
        try:
            rows += import_module(f"benchmarks.{name}").measure()
        except Exception:  # One broken benchmark must not cost the others' minutes.
            traceback.print_exc()
            failed.append(name)
        print(f"That took {time.monotonic() - began:.0f} s.", file=sys.stderr)
    print_rows(rows)
    if failed:
        print(f"Failed: {', '.join(failed)}", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
