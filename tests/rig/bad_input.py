"""Spoiling a good message in the ways that a broken client does. `dice` is a seeded `random.Random`.

It imports only the standard library, so that a copy of it runs inside a seat.
"""

import json

ODD_VALUES = [
    *(None, True, 0, -1, 1.5, 2**30, 10**30, float("inf"), float("nan"), [], {}, [None], {"": {}}),
    *("", " ", "\0", "\n", "-x", "../..", "/", "é\u2028", "\ud800", "\udcff", "\x1b[2J", "a" * 70_000),
    *({"$bytes": "ff"}, {"$bytes": "z"}, {"$tuple": [1]}),
]
_NEST = "a place for nesting"


def with_odd_value(dice, value):
    """The same, with one member at any depth replaced, left out or added."""
    keys = list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []
    if not keys or dice.random() < 0.1:
        return dice.choice([*ODD_VALUES, *[_NEST] * 4])
    changed, key, roll = value.copy(), dice.choice(keys), dice.random()
    if roll < 0.1:
        del changed[key]
    elif roll < 0.2 and isinstance(key, str):
        changed[key.upper()] = dice.choice(ODD_VALUES)
    else:
        changed[key] = with_odd_value(dice, value[key])
    return changed


def damaged(dice, data):
    """The bytes cut short, or with a piece of them replaced, repeated or added."""
    start = dice.randrange(len(data) + 1)
    end = dice.randrange(start, len(data) + 1)
    piece = dice.choice([b"\xff\xc3", b"\0", b"\n", b'"', b"0000", b"ffff", b"[" * 5000, dice.randbytes(9)])
    cut, added, replaced = data[:start], data[:start] + piece + data[start:], data[:start] + piece + data[end:]
    return dice.choice([cut, added, replaced, data[:end] + data[start:]])


def spoilt_json(dice, value):
    if dice.random() < 0.25:
        return damaged(dice, json.dumps(value).encode())
    # Just below Python's limit on recursion, a value can be read but not written again.
    depth = dice.choice([400, dice.randrange(940, 1000), 50_000])
    return json.dumps(with_odd_value(dice, value)).replace(f'"{_NEST}"', "[" * depth + "]" * depth).encode()
