"""A draft in words: as a configuration file, and as an account of the choices."""

import json
from typing import Any

from oddlot._replay.profiling.columns import Choice
from oddlot._replay.profiling.draft import Draft
from oddlot._replay.profiling.rules.wording import comment, findings, one_line
from oddlot._replay.reading.table import counted

MOST_OTHERS = 4
HINTS = {
    "formats": '# time_zone = "Europe/London"  # For times that name no zone. The default is UTC.',
    "alerts": "rate = 0.001  # At most about this share of ordinary records raises an alert.",
}
REMARKS = {"unless_topic": "  # If [kafka] is given a topic, `oddlot run` watches that, and not the folder."}
KAFKA_HINT = '# For `oddlot run` to watch a topic:\n# [kafka]\n# brokers = "localhost:9092"\n# topic = "transactions"'


def as_toml(draft: Draft) -> str:
    lines = ["# Drafted by `oddlot init`. Change whatever you know better.", "", "[fields]"]
    for choice in draft.choices:
        lines.append(f"# {one_line(_sentence(choice.reason))}")
        lines.append(f"{choice.key} = {toml_value(choice.value)}" if choice.is_set else f"# {choice.key} = ...")
    sections: dict[str, dict[str, Any]] = draft.sections | {"alerts": {}}
    for name, settings in sections.items():
        lines += ["", f"[{name}]"]
        lines += [f"{key} = {toml_value(value)}{REMARKS.get(key, '')}" for key, value in settings.items()]
        lines += [HINTS[name]] if name in HINTS else []
    lines += [] if draft.lack or "kafka" in sections or "table" in sections.get("source", ()) else ["", KAFKA_HINT]
    for rule in draft.rules:
        lines += ["", *comment(rule), "[[rules]]"]
        lines += [f"{key} = {toml_value(value)}" for key, value in rule.keys.items()]
    return "\n".join(lines) + "\n"


def account(draft: Draft) -> list[str]:
    span = ", from {:%Y-%m-%d} to {:%Y-%m-%d}".format(*draft.span) if draft.span else ""
    lines = [f"Read {counted(draft.rows, 'row')}{span}."]
    if draft.usable < draft.rows:
        lines.append(f"{counted(draft.rows - draft.usable, 'row')} had no readable time or no value.")
    lines += ["", *findings(draft.rules), ""]
    for choice in draft.choices:
        lines += [f"{choice.key:<11} {toml_value(choice.value) if choice.value else 'none'}", *_why(choice)]
    if formats := draft.sections["formats"]:
        lines.append(f"{'formats':<11} {', '.join(f'{key} = {toml_value(value)}' for key, value in formats.items())}")
    return [*lines, *[""] * bool(draft.notes), *draft.notes]


def _why(choice: Choice) -> list[str]:
    others = [f"not {toml_value(name)}: {why}" for name, why in choice.others.items()]
    if len(others) > MOST_OTHERS + 1:
        others[MOST_OTHERS:] = [f"nor {len(others) - MOST_OTHERS} more"]
    return [f"{'':<11}   {line}" for line in (choice.reason, *others)]


def toml_value(value: Any) -> str:
    """JSON's strings and lists are TOML's, but for one control character."""
    if isinstance(value, dict):
        pairs = (
            f"{key if key.isascii() and key.isidentifier() else toml_value(key)} = {toml_value(item)}"
            for key, item in value.items()
        )
        return f"{{ {', '.join(pairs)} }}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _sentence(reason: str) -> str:
    return f"{reason[0].upper()}{reason[1:]}."
