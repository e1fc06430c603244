"""What a worktree and its branch are called, and which untracked files go into it."""

import fnmatch
import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING

from policies.errors import BadInput, UsageError
from policies.formats.typed_lists import readings

if TYPE_CHECKING:
    from policies.config.schema import Branch, WorkspaceConfig

SCRATCH = "acompose-landing"
"""The worktree in which `land` tries a merge, and the start of its branch's name."""
MAX_NAME = 200
_MAX_SLUG_BYTES = 60
_MAX_FROM_BRACES = 1000
_BAD_BRANCH = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|^[-/]|(^|/)\.|\.lock(/|$)|[./]$|^(@|HEAD|)$")


def slug_of(name: str) -> str:
    """The part of a name that is safe in a path and a branch."""
    if not name.strip() or len(name) > MAX_NAME or "\0" in name:
        raise UsageError(f"a name has 1 to {MAX_NAME} characters; choose another")
    whole = "-".join(re.findall(r"\w+", name.lower())).encode()
    if 0 < len(whole) <= _MAX_SLUG_BYTES:
        return whole.decode()
    # Long names often differ only at the end.
    digest = hashlib.sha256(name.encode(errors="surrogateescape")).hexdigest()[:8]
    return f"{whole[: _MAX_SLUG_BYTES - 9].decode(errors='ignore').rstrip('-') or 'task'}-{digest}"


def directory_name(pattern: str | None, repository: str, slug: str, kind: str) -> str:
    fields = {"repo": repository.lstrip("."), "slug": slug, "type": slug_of(kind)}
    name = _filled("worktrees.namePattern", (pattern or "{repo}-{slug}").removeprefix("../"), fields)
    # A checkout sets this without trust, and must not be able to put its files in ~/.claude or beyond.
    if "/" in name or "\0" in name or name.startswith("."):
        raise BadInput(f"worktrees.namePattern gives {name!r}; make it one directory name with no leading dot")
    return name


def branch_name(rules: "Branch | None", repository: str, slug: str, kind: str) -> str:
    prefix = rules.prefixes.get(kind, kind) if rules else kind
    fields = {"repo": slug_of(repository), "slug": slug, "type": prefix.rstrip("/")}
    return _filled("vcs.branch.convention", _branch_pattern((rules and rules.convention) or ""), fields)


def _branch_pattern(convention: str) -> str:
    """The pattern in a convention. If that is prose, it is the one pattern that it quotes, or else the slug alone."""
    if len(words := convention.split()) == 1 and "{" in convention:
        return words[0]
    quoted = {word.strip("`'\"().,;:") for word in words if "{slug}" in word}
    usable = [each for each in quoted if re.fullmatch(r"(?:\{(?:slug|type|repo)\}|[\w/-])+", each)]
    return usable[0] if len(quoted) == len(usable) == 1 else "{slug}"


def naming_mistakes(config: "WorkspaceConfig") -> Iterator[str]:
    """The settings with which no worktree could be made."""
    trials: list[Callable[[], object]] = [
        lambda: directory_name(config.worktrees.name_pattern, "repo", "task", "feature"),
        lambda: check_branch(None, branch_name(config.vcs.branch, "repo", "task", "feature")),
        *(partial(link_path, text) for text in config.worktrees.link),
    ]
    for trial in trials:
        try:
            trial()
        except BadInput as error:
            yield str(error)


def check_branch(rules: "Branch | None", branch: str) -> None:
    if _BAD_BRANCH.search(branch):
        raise BadInput(f"{branch!r} cannot be a git branch; correct vcs.branch.convention, --type or --branch")
    if rules and any(fnmatch.fnmatchcase(branch, pattern) for entry in rules.protected for pattern in readings(entry)):
        raise BadInput(f"the branch {branch!r} is in vcs.branch.protected; choose another name")


def link_path(text: str) -> str:
    parts = [part for part in text.split("/") if part not in ("", ".")]
    if not parts or text.startswith(("/", "~/")) or not text.isprintable() or {"..", ".git"} & {*map(str.lower, parts)}:
        raise BadInput(f"worktrees.link: {text!r} is not a path inside the checkout; correct it")
    return "/".join(parts)


def _filled(key: str, pattern: str, fields: Mapping[str, str]) -> str:
    used = re.findall(r"\{(\w*)\}", pattern)
    if "slug" not in used or not fields.keys() >= set(used):
        raise BadInput(f"{key} is {pattern!r}; it must hold {{slug}}, and may hold only {{type}} and {{repo}} besides")
    return re.sub(r"\{(\w*)\}", lambda found: fields[found[1]], pattern)


class _Globs:
    """Compiled on first use, since most lines of an ignore file are never needed."""

    def __init__(self, patterns: list[str], braces: bool) -> None:
        self._patterns, self._braces = patterns, braces

    @cached_property
    def match(self) -> Callable[[str], bool]:
        from wcmatch import glob

        flags = glob.GLOBSTAR | glob.DOTGLOB | (glob.BRACE if self._braces else 0)
        return glob.compile(self._patterns, flags=flags, limit=len(self._patterns) + _MAX_FROM_BRACES).match


def _plain_text_in(pattern: str) -> str:
    """A text that every matching path holds. Looking for it is many times faster than matching."""
    before_any_group = re.split(r"[\[{\\]", pattern)[0]
    return max(re.split(r"[*?/]", before_any_group), key=len)


class Patterns:
    """Lines in .gitignore's syntax, matched against paths from the top of the checkout. Directories end in `/`."""

    def __init__(self, lines: Iterable[str], *, braces: bool = False) -> None:
        self._rules: list[tuple[bool, str, _Globs]] = []
        naming, leading = [], []
        for line in lines:
            line = re.sub(r"(?<![\\ ]) +$", "", line)
            body = line.removeprefix("!").rstrip("/")
            if not body or line.startswith("#"):
                continue
            pattern = body.removeprefix("./").lstrip("/") if "/" in body else f"**/{body}"
            globs = _Globs([pattern + "/" * line.endswith("/"), f"{pattern}/**"], braces)
            self._rules.append((not line.startswith("!"), _plain_text_in(pattern), globs))
            parts = pattern.split("/")
            for end in () if line.startswith("!") else range(1, len(parts) + 1):
                if parts[:end] != ["**"]:
                    leading.append("/".join(parts[:end]))
                    naming += leading[-1:] if parts[end - 1] != "**" else []
        self._naming, self._leading = _Globs(naming, braces), _Globs(leading, braces)

    def match(self, path: str) -> bool:
        """Whether the last line that covers this path, or a directory above it, includes it."""
        return bool(self.verdict(path))

    def verdict(self, path: str) -> bool | None:
        """The same, but None if no line covers it."""
        rules = reversed(self._rules)
        return next((includes for includes, text, globs in rules if text in path and globs.match(path)), None)

    def name(self, directory: str) -> bool:
        """Whether a line gets to this directory by more than `**`, which would reach into every node_modules."""
        return self._naming.match(directory) or self.match(directory)

    def lead_through(self, directory: str) -> bool:
        """Whether a line that named a directory above this one goes on beneath it."""
        return self._leading.match(directory) or self.match(directory)
