"""Marks the functions that Numba compiles. Numba loads at the first call, so commands that need none start quickly."""

from collections.abc import Callable
from functools import partial
from threading import Lock
from typing import Any

_steps: list[tuple[Callable[..., Any], dict[str, Any]]] = []  # Those that Numba has not been told of yet.
_lock = Lock()


def compiled(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """A kernel that Python calls. It takes `njit`'s options, releases the GIL, and is cached."""
    return _Kernel(function, options) if function else partial(compiled, **options)


def step(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """A function that kernels call. From Python it runs as plain Python."""
    if function is None:
        return partial(step, **options)
    _steps.append((function, options))
    return function


class _Kernel:
    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self.py_func, self._options, self._dispatcher = function, options, None

    def __call__(self, *arguments: Any) -> Any:
        return (self._dispatcher or self._prepare())(*arguments)

    @property
    def _numba_type_(self) -> Any:
        """Lets another kernel call this one."""
        return self._prepare()._numba_type_

    def _prepare(self) -> Any:
        from numba.extending import register_jitable

        from oddlot._detectors.kernel_cache import cached_njit

        with _lock:
            while _steps:
                function, options = _steps.pop()
                (register_jitable(**options) if options else register_jitable)(function)
            self._dispatcher = self._dispatcher or cached_njit(self.py_func, self._options)
        return self._dispatcher
