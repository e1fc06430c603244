"""Finding lists that were typed as one string, such as `a, b`, which as an entry of a limit would match nothing.

It says what is wrong with such an entry, and what it may have meant. In a pattern, one character in brackets stands
for itself, so `my[ ]notes` is a name with a space.
"""

import json
import re
from collections.abc import Callable, Iterable

from policies.errors import BadInput

_QUOTES = "\"'`\u2018\u2019\u201c\u201d"
_NOT_ESCAPED = r"(?:(?<!\[)|(?!.\]))"
_BULLET = r"^[-*\u2022]\s+"
_CHOICE = re.compile(r"\{([^{},]*+,[^{}]*+)\}")
_HOME = re.compile(r"^\$(?:HOME\b|\{HOME\})")
_VARIABLE = r"\$(?!HOME\Z)([A-Za-z_][A-Za-z_0-9]*+)\Z"
_UNEXPANDED = re.compile(rf"^(?!{_VARIABLE})(?:\$|~[^/])")
_MAX_CHOICES = 256
_LIST_FAULTS = {
    r"^\s*$": "is empty",
    r"^\s|\s$": "starts or ends with a space",
    rf"{_BULLET}|^-$": "starts with a list's dash",
    rf"^\[[^\]]{{2,}}\]$|^\[[{_QUOTES}][^\]]|^\[\]$": "has a list's brackets",
    rf"^[{_QUOTES}]|[{_QUOTES}]$": "has quotes, which count as part of the name",
    _CHOICE.pattern: "has a {a,b} list, which is not expanded",
    rf"{_NOT_ESCAPED}[,;|\s]": "has a space or a separator, yet counts as one name (give each name a line of its own)",
}
_PATH_FAULTS = {
    _UNEXPANDED.pattern: "starts with a variable or a user's name, and only ~/ is expanded",
    r"^!": "starts with !, but a hide has no exceptions",
}


def fault(entry: str) -> str | None:
    """Why an entry is not one plain name or pattern."""
    found = next((cause for mark, cause in _LIST_FAULTS.items() if re.search(mark, entry)), None)
    return found or (None if entry.isprintable() else "has an invisible character")


def path_fault(entry: str) -> str | None:
    return next((cause for mark, cause in _PATH_FAULTS.items() if re.search(mark, entry)), None) or fault(entry)


def variable_in(hide: str) -> str | None:
    """The name, if this hide is `$NAME`. `$HOME` is a path as people type it."""
    found = re.match(_VARIABLE, hide)
    return found[1] if found else None


def phrases(entry: str) -> list[str]:
    """What the entry lists, if a space is part of a name."""
    text = "".join(each for each in entry if each.isprintable() or each.isspace()).strip().replace("\\ ", " ")
    text = text[1:-1] if re.fullmatch(r"\[(?!.\]).*\]", text, re.DOTALL) and fault(entry) else text
    text = re.sub(r"\s{2,}", lambda run: "\n" if "\n" in run[0] else " ", text)
    separator = rf"{_NOT_ESCAPED}[,;|\n](?![^{{}}]{{0,255}}\}})|\s+-\s+|(?<=[{_QUOTES}])\s+|\s+(?=[{_QUOTES}])"
    parts = (re.sub(rf"{_BULLET}|\s+#.*", "", part.strip()).strip(f"{_QUOTES} ") for part in re.split(separator, text))
    return _unique(_HOME.sub("~", each) for part in parts for each in _expanded(part))


def words(entry: str) -> list[str]:
    """What the entry lists, if a space separates names."""
    found = []
    for phrase in phrases(entry):
        parts = [_HOME.sub("~", part) for part in re.split(rf"{_NOT_ESCAPED}\s", phrase)]
        # The `*` of `old *` is no name of its own, and would match everything.
        found += [part for part in parts if len(parts) == 1 or part.strip("*./~-")]
    return _unique(found)


def readings(entry: str) -> list[str]:
    """All that a denial may mean. A stored one is held to all of it, so that a slip in typing opens nothing."""
    return _unique([entry, *phrases(entry), *words(entry)]) if path_fault(entry) else [entry]


def hidden_by(entry: str) -> list[str]:
    """The `readings` of a hide. One that has a reading which we cannot know is refused."""
    if any(map(_UNEXPANDED.match, phrases(entry))):
        raise BadInput(f"the hide {entry!r} {path_fault(entry)}; correct it where agent-compose config lint shows")
    return readings(entry)


def spelling(entry: str, corrected: Callable[[str], str] = str, *, is_pattern: bool = False) -> str:
    """How to write a faulty entry."""
    meant = [each for each in map(corrected, words(entry)) if each and not path_fault(each)]
    advice = f"write {json.dumps(meant, ensure_ascii=False)}" if meant else "correct or remove it"
    if is_pattern and (literal := re.sub(r"[,;| ]|^[$!~](?!/|HOME)", r"[\g<0>]", entry.strip(f"{_QUOTES} "))):
        literal = literal.replace("\\[ ]", "[ ]").replace("[!]", "?")
        if literal not in meant and not path_fault(literal) and not re.search(rf"{_BULLET}|[][{{]", entry):
            advice += f", or {json.dumps(literal, ensure_ascii=False)} if it is one name"
    return advice


def _expanded(text: str) -> list[str]:
    done: list[str] = []
    waiting = [text]
    while waiting and len(done) + len(waiting) <= _MAX_CHOICES:
        each = waiting.pop(0)
        if choice := _CHOICE.search(each):
            waiting += [each[: choice.start()] + one.strip() + each[choice.end() :] for one in choice[1].split(",")]
        else:
            done.append(each)
    return done + waiting


def _unique(names: Iterable[str]) -> list[str]:
    return [name for name in dict.fromkeys(names) if name.strip()]
