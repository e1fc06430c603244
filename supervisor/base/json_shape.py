"""Measuring a JSON text before it is parsed. Parsed, a text of empty lists takes thirty times its size."""

from itertools import accumulate

MAX_VALUES = 500_000
"""In one message from a seat."""

# Up to here it is not worth finding out which commas and brackets are only part of a string.
_FEW = 10_000
_OTHER_THAN_BRACKETS = bytes(each for each in range(256) if each not in b"[]{}")
_AS_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")


def count_values(text: bytes, most: int) -> int:
    """About how many values it has. Any number above `most` means only that there are too many."""
    if (count := _count_marks(text)) <= min(most, _FEW):
        return count
    text = _without_escapes(text)
    strings = text.count(b'"') // 2
    return strings if strings > most else _count_marks(_without_strings(text))


def is_deeper(text: bytes, most: int) -> bool:
    """Whether lists and objects nest more than `most` deep. Count the values first."""
    if text.count(b"[") + text.count(b"{") <= most:
        return False
    steps = _without_strings(_without_escapes(text)).translate(_AS_STEPS, _OTHER_THAN_BRACKETS)
    return max(accumulate(memoryview(steps).cast("b")), default=0) > most


def _count_marks(text: bytes) -> int:
    return sum(map(text.count, (b"[", b"{", b",", b'"')))


def _without_escapes(text: bytes) -> bytes:
    return text.replace(b"\\\\", b"").replace(b'\\"', b"")


def _without_strings(text: bytes) -> bytes:
    return b"".join(text.split(b'"')[::2])
