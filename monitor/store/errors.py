from oddlot._monitor.errors import OddlotError


class NoStoreError(OddlotError):
    """Nothing has written a store at this URL yet."""


class StoreUnavailableError(OddlotError):
    """The store is down, locked or full. Wait, then repeat the same call: nothing will be doubled."""


class FencedError(OddlotError):
    """Another monitor has taken the stream over. Discard its state and write nothing more."""
