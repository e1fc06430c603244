"""Reads a Seatbelt profile and says what it allows. A form that it does not know is an error.

Apple documents no order between a rule that names an operation and one that covers it with `*`, and those who have
tried it report both. So each question is answered in both ways, and the answers have to agree.
"""

import os
import re
from pathlib import Path

_TOKEN = re.compile(r'\s*(?:([()])|#"([^"]*)"|"((?:[^"\\]|\\.)*)"|([^\s()"]+))', re.S)
# `(deny default)` is reported to leave these allowed.
_BEYOND_DEFAULT = ("process-info", "file-map-executable", "file-link", "system-fcntl", "nvram", "iokit-get-properties")
_EQUALS = (
    *("global-name", "local-name", "sysctl-name", "ipc-posix-name", "preference-domain", "target", "extension"),
    *("vnode-type", "ioctl-command", "fcntl-command", "socket-domain", "socket-protocol", "iokit-registry-entry-class"),
)


def _parse(text):
    stack, at = [[]], 0
    while token := _TOKEN.match(text, at):
        bracket, pattern, string, word = token.groups()
        at = token.end()
        if bracket == "(":
            stack.append([])
        elif bracket:
            stack[-2].append(stack.pop())
        else:
            stack[-1].append(word or pattern or re.sub(r"\\(.)", r"\1", string or "", flags=re.S))
    assert len(stack) == 1 and not text[at:].strip(), text[at:]
    return stack[0]


def _matches(condition, facts):
    kind, *values = condition
    path = facts.get("path", "")
    if kind == "require-all":
        return all(_matches(each, facts) for each in values)
    if kind in ("literal", "subpath"):
        (place,) = values
        assert place == os.path.normpath(place) and place.startswith("/"), place
        return path == place or (kind == "subpath" and path.startswith(f"{place.rstrip('/')}/"))
    if kind == "regex":
        return bool(re.search(values[0], path))
    if kind in ("remote", "local") and values[0] == "unix-socket":
        return bool(path) and all(_matches(each, facts) for each in values[1:])
    if kind in ("remote", "local") and values[0] == "ip":
        assert all(re.fullmatch(r"localhost:\d+", each) for each in values[1:]), values  # it takes no other host
        return "address" in facts and values[1:] in ([], [facts["address"]])
    if kind.removesuffix("-prefix") in ("sysctl-name", "ipc-posix-name", "xpc-service-name") and kind not in _EQUALS:
        return (name := facts.get(kind.removesuffix("-prefix"))) is not None and name.startswith(values[0])
    assert kind in _EQUALS, condition
    return kind in facts and facts[kind] in values


class Profile:
    def __init__(self, text):
        self.text = text
        version, default, *statements = _parse(text)
        assert (version, default) == (["version", "1"], ["deny", "default"])
        self._rules = []
        for action, *parts in statements:
            assert action in ("allow", "deny")
            conditions = [each for each in parts if isinstance(each, list)]
            for each in conditions:
                _matches(each, {"path": "/"})
            self._rules += [(name, action == "allow", conditions) for name in parts if isinstance(name, str)]

    def allows(self, operation, path=None, **facts):
        """`facts` are named as the profile's filters are. A network `address` is `HOST:PORT`."""
        facts = {name.replace("_", "-"): str(value) for name, value in facts.items()}
        facts |= {"path": str(path)} if path else {}
        found = [
            (name, is_allowed)
            for name, is_allowed, conditions in self._rules
            if name == operation or (name.endswith("*") and operation.startswith(name[:-1]))
            if not conditions or any(_matches(each, facts) for each in conditions)
        ]
        if not found:
            return operation.startswith(_BEYOND_DEFAULT)
        most_exact = max(reversed(found), key=lambda rule: (rule[0] == operation, len(rule[0])))
        assert most_exact[1] == found[-1][1], f"{operation} {facts} depends on the order of rules"
        return found[-1][1]

    def reads(self, path):
        return self.allows("file-read-data", _real(path))

    def writes(self, path):
        return self.allows("file-write-data" if os.path.exists(path) else "file-write-create", _real(path))

    def moves(self, path):
        """Whether the entry itself can be renamed or removed."""
        kind = "SYMLINK" if os.path.islink(path) else "DIRECTORY" if os.path.isdir(path) else "REGULAR-FILE"
        return self.allows("file-write-unlink", Path(_real(Path(path).parent), Path(path).name), vnode_type=kind)

    def connects(self, place):
        """To the path of a socket, or to `HOST:PORT`."""
        if str(place).startswith("/"):
            return self.allows("network-outbound", _real(place))
        return self.allows("network-outbound", address=place)

    def looks_up(self, service):
        return self.allows("mach-lookup", global_name=service)


def _real(path):
    return os.path.realpath(path)
