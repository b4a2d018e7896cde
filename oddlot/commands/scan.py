"""`oddlot scan`"""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from oddlot.commands.options import DateOrder, Decimal, Files


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


def _show_training(share: float) -> None:
    print(f"\rTraining: {share:.0%}", end="\n" if share == 1 else "", file=sys.stderr, flush=True)


def scan(
    context: typer.Context,
    files: Files,
    method: Annotated[str, _option("M", "sd, mad, double-mad, iqr, iforest, hst, bootlier, mahalanobis, knn or lstm.")],
    out: Annotated[Path, _option("FILE", "The input's rows, with score and outlier: .csv, .parquet, .jsonl or .xlsx.")],
    values: Annotated[str | None, _option("A,B", "The columns to judge; all numeric ones by default.")] = None,
    categories: Annotated[str | None, _option("C,D", "iforest: text columns to use too.")] = None,
    time: Annotated[str | None, _option("T", "The column that orders rows for pct-change, hst and lstm.")] = None,
    transform: Annotated[
        str | None, _option("X", "none, log, boxcox, pct-change or asinh. bootlier picks one.")
    ] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Add the field to blame, with bounds or shares.")] = False,
    alpha: Annotated[float | None, _option("A", "Fences: the multiple of the spread; 3, or 1.5 for iqr.")] = None,
    side: Annotated[str | None, _option("S", "Fences, bootlier: both, upper or lower.")] = None,
    group: Annotated[str | None, _option("C,D", "Fences, bootlier: judge each group of rows by itself.")] = None,
    threshold: Annotated[float | None, _option("S", "Other methods: mark higher scores, not the top 1%.")] = None,
    k: Annotated[int | None, typer.Option("--k", metavar="K", help="knn: how many other points; 5.")] = None,
    trees: Annotated[int | None, _option("N", "iforest: trees; 100.")] = None,
    sample_size: Annotated[int | None, _option("N", "iforest: rows in each tree; 256.")] = None,
    level: Annotated[float | None, _option("P", "bootlier: the test's level; 0.01.")] = None,
    classic: Annotated[bool, typer.Option("--classic", help="bootlier, lstm: as published, flaws included.")] = False,
    resamples: Annotated[int | None, _option("N", "bootlier's plot and classic test: resamples; 1000.")] = None,
    resample_size: Annotated[int | None, _option("N", "The values in each resample.")] = None,
    trim: Annotated[int | None, _option("N", "The values trimmed from each end of a resample; 2.")] = None,
    window: Annotated[int | None, _option("N", "lstm: steps in a window; 10.")] = None,
    epochs: Annotated[int | None, _option("N", "lstm: passes over the training rows; 10.")] = None,
    model: Annotated[Path | None, _option("FILE", "lstm: use a saved model instead of training.")] = None,
    save_model: Annotated[Path | None, _option("FILE", "lstm: save the model.")] = None,
    seed: Annotated[int | None, _option("N", "The same seed gives the same result; 0.")] = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
) -> None:
    """Run one classic method over whole files. It needs no configuration."""
    from oddlot._monitor.settings.formats import Formats
    from oddlot._replay.scanning.files import scan_files
    from oddlot.commands.scan_summary import summary

    own = ("files", "method", "out", "explain", "decimal", "date_order")
    options = {name: given for name, given in context.params.items() if name not in own}
    options["progress"] = _show_training if sys.stderr.isatty() else None
    found = scan_files(files, Formats(decimal=decimal, date_order=date_order), method, out, explain, options)
    print(summary(found, out))
