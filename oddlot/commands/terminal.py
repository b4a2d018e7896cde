"""What commands share in writing to a terminal."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from oddlot._monitor.text import printable as printable


def echo_within_width(line: str) -> None:
    """A terminal gets as much of it as fits on one line, and a pipe all of it."""
    width = shutil.get_terminal_size().columns
    print(printable(f"{line[: width - 1]}…" if sys.stdout.isatty() and len(line) > width else line))


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float, int], None]]:
    """Gives a function of the share done and the records so far. Only a terminal shows the bar."""
    if not sys.stderr.isatty():
        yield lambda share, records: None
        return
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    columns = (*Progress.get_default_columns(), TextColumn("{task.fields[records]:,} records"))
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task(title, total=1, records=0)
        yield lambda share, records: progress.update(task, completed=share, records=records)
