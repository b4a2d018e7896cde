"""The types and shapes of the saved arrays, in a file for each version of each class that saves some."""

from pathlib import Path

from oddlot._detectors.registry import DETECTORS
from oddlot._detectors.state import Stateful
from oddlot._monitor.engine import Engine
from tests.feeds import configured


def everything_on():
    fields = {"action": "action", "reported": "reported"}
    return configured(fields, alerts={"detectors": list(DETECTORS)}, rules=[{"field": "rate", "min": 0}])


def _own_layouts(name, part):
    inner = {key: value for key, value in part.parts().items() if isinstance(value, Stateful)}
    lines = [f"{key} {text}\n" for key, text in sorted(part.layout().items()) if key.partition(".")[0] not in inner]
    lines += [f"{key} (a part)\n" for key in sorted(inner)]
    yield Path(__file__).with_name(f"{name}@{part.state_version}.txt"), "".join(lines)
    for key, value in inner.items():
        yield from _own_layouts(f"{name}.{key}", value)


def layouts():
    parts = Engine(everything_on()).parts()
    return dict(pair for name, part in parts.items() for pair in _own_layouts(name, part.state))
