"""Lets the slow steps of one chunk run in threads of their own, while the chunk before it is concluded."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

Work = TypeVar("Work")
Result = TypeVar("Result")


class Threads:
    """A thread for each name, which does its steps in order."""

    def __init__(self) -> None:
        self._threads: dict[str, ThreadPoolExecutor] = defaultdict(lambda: ThreadPoolExecutor(1))

    def start(self, name: str, step: Callable[..., Result], *arguments: Any) -> Future[Result]:
        return self._threads[name].submit(step, *arguments)


def one_behind(pieces: Iterable[Work | None]) -> Iterator[Work]:
    """Each piece, once the next has begun. After a None, all are given before `pieces` is asked for more."""
    waiting = None
    for piece in pieces:
        ready, waiting = waiting, piece
        if ready is not None:
            yield ready
    if waiting is not None:
        yield waiting
