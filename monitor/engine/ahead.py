"""Runs the slowest step of each piece of work in a thread of its own, one piece ahead of the rest."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

Work = TypeVar("Work")
Result = TypeVar("Result")


class Ahead(Generic[Work, Result]):
    def __init__(self, slow_step: Callable[[Work], Result]) -> None:
        self._slow_step, self._thread = slow_step, ThreadPoolExecutor(1, "scorer")

    def run(self, pieces: Iterable[Work | None]) -> Iterator[tuple[Work, Callable[[], Result]]]:
        """Each piece in order, with a call that waits for its result.

        A piece is given once the next has begun. After a None, all are given before `pieces` is asked for more.
        """
        waiting: tuple[Work, Future[Result]] | None = None
        for piece in pieces:
            ready, waiting = waiting, None if piece is None else (piece, self._thread.submit(self._slow_step, piece))
            if ready:
                yield ready[0], ready[1].result
        if waiting:
            yield waiting[0], waiting[1].result
