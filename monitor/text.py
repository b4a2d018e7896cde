"""Small things that every layer does to text. It imports nothing, so commands start quickly."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """Control characters from a feed must not reach a terminal or a mail's header."""
    return "".join(character if character.isprintable() else " " for character in text)
