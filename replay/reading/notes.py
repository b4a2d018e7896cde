"""Notes on many files, as a summary."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

MOST_FILES_NAMED = 2
# What differs between files: an example in brackets, a count, and the plural that goes with it. Quoted names stay.
_PARTICULARS = re.compile(r"('[^']*')|\(.*\)|[0-9][0-9,]*|s\b")


def folded(notes: Iterable[str], files: Sequence[str]) -> list[str]:
    """Where over two files have the same kind of note, the first stands for all."""
    names, groups = set(files), defaultdict(list)
    for note in dict.fromkeys(notes):
        starts = (note[: gap.start()] for gap in re.finditer("[ :]", note))
        name = max((start for start in starts if start in names), key=len, default=note.partition(" ")[0])
        groups[_PARTICULARS.sub(r"\1", note.removeprefix(name))].append((name, note))
    summary = []
    for (_, first), *others in groups.values():
        if len(others) < MOST_FILES_NAMED:
            summary += [first, *(note for _, note in others)]
        else:
            shown = [name for name, _ in others[:MOST_FILES_NAMED]] + ["…"] * (len(others) > MOST_FILES_NAMED)
            summary.append(f"{first} Likewise in {len(others):,} more files ({', '.join(shown)}).")
    return summary
