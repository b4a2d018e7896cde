from oddlot._monitor.errors import OddlotError


class NoStoreError(OddlotError):
    """Nothing has written a store at this URL yet."""


class StoreUnavailableError(OddlotError):
    """The store is down, locked or full. Wait, then repeat the same call: nothing will be doubled."""


class FencedError(OddlotError):
    """Another monitor has taken the stream over. Discard its state and write nothing more."""

    def __init__(self, message: str, stream: str = "") -> None:
        super().__init__(message)
        self.stream = stream


class StoreWentBackError(OddlotError):
    """The store has lost writes that it had confirmed. Discard the stream's state, and go on from what it has."""

    def __init__(self, message: str, stream: str) -> None:
        super().__init__(message)
        self.stream = stream
