"""Says why the first run after installing is slow."""

import logging
from functools import cache

from numba.core import event


class _Notice(event.Listener):
    given = False

    def on_start(self, _: event.Event) -> None:
        if not self.given:
            self.given = True
            logging.getLogger("oddlot").warning("Compiling the detectors. This takes about half a minute, once.")

    def on_end(self, _: event.Event) -> None:
        pass


@cache
def announce_compiling() -> None:
    """Log one line if a kernel turns out not to be cached."""
    event.register("numba:compile", _Notice())
