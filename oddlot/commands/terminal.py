"""What commands share in writing to a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def printable(text: str) -> str:
    """Control characters from a feed must not reach the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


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
