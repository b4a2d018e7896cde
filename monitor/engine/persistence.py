"""Saves the engine's parts, and restores those that still apply under the present configuration."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from oddlot._detectors.state import (
    Array,
    IncompatibleStateError,
    Snapshot,
    Stateful,
    from_json_array,
    nested,
    to_json_array,
    within,
)

FORMAT = 1


class Part(NamedTuple):
    state: Stateful
    title: str
    depends_on: dict[str, Any]  # Settings by name, as JSON would hold them.


def save(parts: Mapping[str, Part]) -> Snapshot:
    settings = {name: part.depends_on for name, part in parts.items()}
    state = {"format": np.array(FORMAT), "settings": to_json_array(settings)}
    for name, part in parts.items():
        state |= nested(name, part.state.views())
    return state


def restore(parts: Mapping[str, Part], state: Mapping[str, Array]) -> dict[str, str]:
    """Returns, by name, a sentence for each part that starts afresh."""
    if (found := int(state["format"])) != FORMAT:
        raise IncompatibleStateError(
            f"The snapshot has format {found}; this release reads {FORMAT}. "
            "Run the release that wrote it, or use a new store to relearn the baselines."
        )
    saved, relearned = from_json_array(state["settings"]), {}
    for name, part in parts.items():
        if name not in saved:
            relearned[name] = f"Learning {part.title} from now on."
        elif changed := [f"`{key}`" for key, value in part.depends_on.items() if saved[name].get(key) != value]:
            relearned[name] = f"Relearning {part.title}, because {' and '.join(changed)} changed."
        else:
            part.state.restore(within(name, state))
    return relearned
