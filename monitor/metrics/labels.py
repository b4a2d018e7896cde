"""Keeping the number and length of label values bounded, whatever the feed holds."""

import re

OTHER = "(other)"
MOST_LABEL_CHARACTERS = 120


def label(text: str | None) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", (text or "")[:MOST_LABEL_CHARACTERS])


class FirstComers:
    """Lets the first `most` values keep their names. The rest share one."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._labels: dict[str, str] = {}

    def __call__(self, value: str | None) -> str:
        key = (value or "")[:MOST_LABEL_CHARACTERS]
        if key not in self._labels and len(self._labels) < self._most:
            self._labels[key] = label(key)
        return self._labels.get(key, OTHER)
