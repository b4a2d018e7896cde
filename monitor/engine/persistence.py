"""Saves the engine's parts, and restores those that still apply under the present release and configuration."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from oddlot._detectors.state import (
    Array,
    FieldSources,
    ObsoleteStateError,
    Snapshot,
    UnreadableStateError,
    from_json_array,
    nested,
    to_json_array,
    within,
)
from oddlot._monitor.checks.base import Learned
from oddlot._monitor.errors import IncompatibleStateError, OddlotError, did_you_mean

FORMAT = 1
EVERYTHING = "all"
VALUES = "fields.values"
RELEARNING = "Relearning"  # Begins each sentence on what was lost, as against what is new.


def save(parts: Mapping[str, Learned]) -> Snapshot:
    settings = {name: part.depends_on for name, part in parts.items()}
    state = {"format": np.array(FORMAT), "settings": to_json_array(settings)}
    for name, part in parts.items():
        state |= nested(name, part.state.views())
    return state


def resettable(parts: Mapping[str, Learned]) -> list[str]:
    return [*sorted({part.reset_by for part in parts.values() if part.reset_by} - {EVERYTHING}), EVERYTHING]


def restore(parts: Mapping[str, Learned], state: Mapping[str, Array], forget: Collection[str]) -> dict[str, str]:
    """Returns, by name, a sentence for each part that starts afresh."""
    for name in set(forget).difference(choices := resettable(parts)):
        raise OddlotError(f"There is no part called {name!r} to reset. {did_you_mean(name, choices)}")
    if (found := int(state["format"])) != FORMAT and EVERYTHING not in forget:
        raise IncompatibleStateError(_refusal("state", f"has format {found}, and this release reads {FORMAT}"))
    saved = from_json_array(state["settings"]) if found == FORMAT else {}
    reasons: dict[str, str] = {}
    sentences = {}
    for name, part in parts.items():
        try:
            if part.reset_by and not {part.reset_by, EVERYTHING}.isdisjoint(forget):
                raise ObsoleteStateError("of a reset")
            if name not in saved:
                reasons[name], sentences[name] = f"of {part.title}", f"Learning {part.title} from now on."
                continue
            for needed in reasons.keys() & part.needs:
                raise ObsoleteStateError(reasons[needed])
            part.state.restore(within(name, state), _changed_fields(part, saved[name]))
        except ObsoleteStateError as reason:
            reasons[name], sentences[name] = str(reason), f"{RELEARNING} {part.title}, because {reason}."
        except UnreadableStateError as fault:
            raise IncompatibleStateError(_refusal(f"state of {part.title}", str(fault), part.reset_by)) from None
    return sentences


def _changed_fields(part: Learned, saved: Mapping[str, Any]) -> FieldSources | None:
    """A part may survive a change of the value fields, but of no other setting that it depends on."""
    # An earlier release may not have recorded a setting.
    changed = [key for key, value in part.depends_on.items() if saved.get(key, value) != value]
    if changed == [VALUES]:
        old = saved[VALUES]
        return FieldSources([old.index(name) if name in old else None for name in part.depends_on[VALUES]], len(old))
    if changed:
        raise ObsoleteStateError(f"{' and '.join(f'`{key}`' for key in changed)} changed")
    return None


def _refusal(what: str, fault: str, reset_by: str | None = None) -> str:
    return (
        f"The saved {what} {fault}. Run the release that wrote it, or forget it with "
        f"`oddlot reset {reset_by or EVERYTHING}`, which keeps results, decisions and offsets."
    )
