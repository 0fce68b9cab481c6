"""Users' text and line numbers, as they are shown."""

from collections.abc import Iterable

_JOINERS = "\u200c\u200d"
"""Invisible, but part of the spelling in several scripts."""


def harmless(text: str) -> str:
    """One line, in which no control character is left for a terminal to act on."""
    if text.isprintable():
        return text
    return "".join(
        char if char.isprintable() or char in _JOINERS else ascii(char)[1:-1]
        for char in " ".join(text.split())
    )


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 3]}..."


def quoted(text: str) -> str:
    return f"'{shortened(text.strip(), 60)}'"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def line_list(lines: Iterable[int], most: int = 12) -> str:
    """Ascending line numbers as `--skip` takes them: 3,7..9."""
    runs: list[list[int]] = []
    for line in lines:
        if runs and runs[-1][1] == line - 1:
            runs[-1][1] = line
        elif len(runs) == most:
            return f"{_joined(runs)} and more"
        else:
            runs.append([line, line])
    return _joined(runs)


def _joined(runs: list[list[int]]) -> str:
    return ",".join(str(first) if first == last else f"{first}..{last}" for first, last in runs)
