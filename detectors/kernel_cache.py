"""Keeps compiled kernels for as long as the sources behind them stay the same."""

import logging
import re
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from numba import njit
from numba.core import caching, config, event

log = logging.getLogger("oddlot")
SETTINGS = vars(config)
_LOADED_AT = time.time()
_uncached: list[str] = []  # Kernels for which no folder could be written.


def cached_njit(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Numba's own cache would miss an edit to a file that the kernel imports."""
    theirs = SETTINGS["CACHE_LOCATOR_CLASSES"]
    SETTINGS["CACHE_LOCATOR_CLASSES"] = ",".join(f"{__name__}.{kind.__name__}" for kind in _LOCATORS)
    try:
        return njit(cache=True, nogil=True, **options)(function)
    except RuntimeError:
        _uncached.append(function.__name__)
        return njit(nogil=True, **options)(function)
    finally:
        SETTINGS["CACHE_LOCATOR_CLASSES"] = theirs


def awaits_caching(dispatcher: Any) -> bool:
    """Whether a kernel is not in the cache yet, but will be once some process has compiled it."""
    kept = getattr(dispatcher, "_cache", None)
    return isinstance(kept, caching.FunctionCache) and not kept._cache_file._load_index()


@cache
def _read(module: str) -> tuple[bytes, frozenset[str]]:
    """A module's digest, and the names that it imports from its own top package."""
    path = Path(str(sys.modules[module].__file__))
    source = path.read_text("utf-8")
    # After an upgrade under this process, the code that it loaded must not be cached as the new.
    if _LOADED_AT < path.stat().st_ctime <= time.time():
        source += str(_LOADED_AT)
    imports = re.findall(rf"^from ({module.partition('.')[0]}[\w.]*) import (\([^)]*|.*)", source, re.MULTILINE)
    names = {f"{home}.{name}" for home, listed in imports for name in re.findall(r"\w+", listed)}
    return sha256(source.encode()).digest(), frozenset(names | {home for home, _ in imports})


@cache
def _digest_with_imports(module: str) -> bytes:
    found, waiting = set(), {module}
    while waiting:
        found |= waiting
        waiting = {name for each in waiting for name in _read(each)[1] if name in sys.modules} - found
    return sha256(b"".join(_read(name)[0] for name in sorted(found))).digest()


class _KeyedBySources:
    def __init__(self, function: Callable[..., Any], path: str) -> None:
        super().__init__(function, path)  # type: ignore[call-arg]
        self._digest = _digest_with_imports(function.__module__)
        self._mode = "checked" if SETTINGS["BOUNDSCHECK"] else "plain"
        folder = Path(self.get_cache_path())  # type: ignore[attr-defined]
        with suppress(OSError):
            for file in folder.glob(f"{Path(path).stem}.{function.__qualname__}-{self._mode}*.nb[ic]"):
                if self.get_disambiguator() not in file.name:
                    file.unlink()

    def get_source_stamp(self) -> bytes:
        return self._digest

    def get_disambiguator(self) -> str:
        """Other sources get other files, as an old one may name a class that is gone and could not even be read."""
        return f"{self._mode}-{self._digest.hex()[:12]}"


class _InChosenFolder(_KeyedBySources, caching.UserProvidedCacheLocator):
    pass


class _BesideTheSource(_KeyedBySources, caching.InTreeCacheLocator):
    pass


class _InUsersCache(_KeyedBySources, caching.UserWideCacheLocator):
    pass


_LOCATORS = (_InChosenFolder, _BesideTheSource, _InUsersCache)


class _Notice(event.Listener):
    given = False

    def on_start(self, _: event.Event) -> None:
        if not self.given:
            self.given = True
            if _uncached:
                log.warning(
                    "Compiling the detectors. No cache folder can be written, so this happens at every start. "
                    "Set NUMBA_CACHE_DIR to a writable folder to do it once."
                )
            else:
                log.warning("Compiling the detectors. This takes up to a minute, once.")

    def on_end(self, _: event.Event) -> None:
        pass


@cache
def announce_compiling() -> None:
    """Log one line if a kernel turns out not to be cached."""
    event.register("numba:compile", _Notice())
