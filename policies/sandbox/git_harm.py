"""Which git settings and hooks of a seat's may reach the real repository without the user's approval.

It is a list of what is harmless, since any tool can keep a command in git's config. The idle keeper loads this, so
`re` waits for first use.
"""

from policies.formats.git_edits import Key, Settings, Values

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_SWITCH = r"(?i:true|false|yes|no|on|off|0|1)"
_NUMBER = r"\d{1,9}[kmg]?"
_TEXT = r"[^\0]*"
_NAME = r"(?!-)[\w./+@=,#\x80-\xff-]+"
_REBASE = rf"{_SWITCH}|merges|interactive"
# For each section, `*` standing for any subsection: names, and the values that they may have. git stops at a bad value.
_HARMLESS = {
    "user": {"name email": _TEXT, "useconfigonly": _SWITCH},
    "author": {"name email": _TEXT},
    "committer": {"name email": _TEXT},
    "core": {
        "filemode symlinks ignorecase precomposeunicode quotepath longpaths preloadindex untrackedcache": _SWITCH,
        "sparsecheckout sparsecheckoutcone commitgraph multipackindex": _SWITCH,
        "logallrefupdates": "true|always",
        "autocrlf": f"{_SWITCH}|input",
        "safecrlf": f"{_SWITCH}|warn",
        "eol": "lf|crlf|native",
        "whitespace": r"[\w,=-]*",
    },
    "extensions": {"worktreeconfig": "true"},
    "index": {"sparse": _SWITCH, "version": "[234]"},
    "init": {"defaultbranch": _NAME},
    "branch": {"autosetupmerge": f"{_SWITCH}|always|simple|inherit", "autosetuprebase": "never|local|remote|always"},
    "branch.*": {"merge vscode-merge-base gh-merge-base": _NAME, "rebase": _REBASE, "description": _TEXT},
    "remote.*": {"prune": _SWITCH, "tagopt": "--tags|--no-tags", "gh-resolved": _NAME},
    "submodule": {"active": r"\."},
    "submodule.*": {"active shallow": _SWITCH, "branch": _NAME, "update": "checkout|rebase|merge|none"},
    "pull": {"rebase": _REBASE, "ff": f"{_SWITCH}|only"},
    "push": {"default": "simple|current|upstream|nothing", "autosetupremote followtags": _SWITCH},
    "fetch": {"prune writecommitgraph": _SWITCH},
    "merge": {"ff": f"{_SWITCH}|only", "conflictstyle": "merge|diff3|zdiff3", "renamelimit": _NUMBER},
    "rebase": {"autostash autosquash updaterefs": _SWITCH},
    "rerere": {"enabled autoupdate": _SWITCH},
    "diff": {"algorithm": "default|myers|minimal|patience|histogram", "renames": _SWITCH, "renamelimit": _NUMBER},
    "commit": {"verbose": _SWITCH},
    "color": {"ui": f"{_SWITCH}|auto|never"},
    "advice": {"detachedhead statushints addignoredfile addembeddedrepo skippedcherrypicks": _SWITCH},
    "gc": {"auto": _NUMBER},
    "maintenance": {"auto": _SWITCH},
    "lfs": {"repositoryformatversion": "0"},
    "lfs.*": {"access": "basic|none", "locksverify": _SWITCH},
}
_LFS_FILTER = {
    b"clean": [b"git-lfs clean -- %f"],
    b"smudge": [b"git-lfs smudge -- %f"],
    b"process": [b"git-lfs filter-process"],
    b"required": [b"true"],
}
# These run nothing either, but a change to one would break or weaken a repository of the user's.
_IN_A_NEW_ONE = {
    "core": {"repositoryformatversion": "[01]", "bare": _SWITCH, "hookspath": "/dev/null", "fsmonitor": "false"},
    "commit": {"gpgsign": _SWITCH},
    "tag": {"gpgsign": _SWITCH},
    "extensions": {"objectformat refstorage partialclone relativeworktrees": r"\w+"},
    "remote.*": {"promisor mirror": _SWITCH, "partialclonefilter": r"[\w:=+]+", "fetch": r"[+^]?[\w./*:+@-]+"},
}
_REF = r"(?:/\w[\w-]*(?:\.(?!lock\b)[\w-]+)*)+"
_REFSPEC = rf"\+?refs(?:{_REF}/\*:refs/remotes{_REF}/\*|{_REF}:refs/remotes{_REF})"
# Each is compared with every other, and the keeper must not be held up.
_MAX_REMOTES = 50
_NAMING_A_REMOTE = (b"url", b"pushurl", b"remote", b"pushremote", b"pushdefault")
_URL = r"(?:https://|ssh://(?:\w[\w.-]*@)?)(\w[\w.-]*(?::\d+)?)/(.+?)|(?:\w[\w.-]*@)?(\w[\w.-]*):(?![:/])(.+?)"
_NETWORK_URL = r"(?:https?|ssh|git)://\w\S*|(?:\w[\w.-]*@)?\w[\w.-]*:(?!:|//)\S+"
_LOCAL_PATH = r"(?:file://)?\.{0,2}/[^\0\n]*"
_LFS_HOOK = (
    r"#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 \|\| \{ (?:echo >&2|printf >&2 \"\\n%s\\n\\n\") "
    r"\"(?:[\w .,;'/()-]|\\n)*\"; exit 2; \}\ngit lfs NAME \"\$@\"\n?"
)
_LFS_HOOKS = ("pre-push", "post-checkout", "post-commit", "post-merge")


def _all_match(pattern: str, values: Values) -> bool:
    import re

    return all(re.fullmatch(pattern.encode(), b"true" if value is None else value) for value in values)


def _pattern_for(key: Key, table: dict[str, dict[str, str]]) -> str | None:
    section, subsection, name = (part.decode("latin-1") for part in key)
    rows = table.get(f"{section}.*" if subsection else section, {})
    return next((pattern for names, pattern in rows.items() if name in names.split()), None)


def is_listed(key: Key) -> bool:
    return _pattern_for(key, _HARMLESS) is not None


def _is_in(table: dict[str, dict[str, str]], key: Key, values: Values) -> bool:
    return (pattern := _pattern_for(key, table)) is not None and _all_match(pattern, values)


def _repository_at(url: bytes | None) -> bytes | None:
    """One name for a repository's HTTPS and SSH URLs. Any other URL stands for itself."""
    import re

    found = re.fullmatch(rf"(?:{_URL})(?:\.git)?/?".encode(), url or b"")
    return b"%s\0%s" % ((found[1] or found[3]).lower(), found[2] or found[4]) if found else url


def urls_in(settings: Settings) -> Values:
    keys = [key for key in settings if key[0] in (b"remote", b"submodule") and key[2] in (b"url", b"pushurl")]
    return [url for key in keys for url in settings[key]]


def _repositories(urls: Values) -> set[bytes | None]:
    return set(map(_repository_at, urls))


def harmless_changes(current: Settings, changes: Settings, is_checkout: "Callable[[bytes], bool]") -> Settings:
    """Those of a seat's changes that a repository with the `current` settings may get.

    No remote comes to name a repository that the user had not named: their git would send credentials there.
    `is_checkout` says whether a `core.worktree` leads to the checkout of this submodule.
    """
    after = {key: values for key, values in (current | changes).items() if values}
    known = _repositories(urls_in(current))
    touched = {key[1] for key in changes if key[0] == b"remote"}
    waiting_remotes = {
        name for name in touched if len(touched) > _MAX_REMOTES or not _keeps_its_urls(name, current, after)
    }
    stay = {key: values for key, values in current.items() if key[0] == b"remote" and key[1] in waiting_remotes}
    passing = {key: values for key, values in after.items() if key[0] != b"remote" or key[1] not in waiting_remotes}
    remotes = {key[1] for key in stay | passing if (key[0], key[2]) == (b"remote", b"url")}

    def is_remote(value: bytes | None) -> bool:
        return value == b"." or value in remotes or _repository_at(value) in known  # git takes any other for a URL

    def is_harmless(key: Key, values: Values) -> bool:
        section, subsection, name = key
        if section == b"remote" and subsection in waiting_remotes:
            return False
        if section == b"branch" and not all(map(is_remote, after.get(Key(section, subsection, b"remote"), ()))):
            return False
        match section, bool(subsection), name:
            case (b"branch", True, b"remote" | b"pushremote") | (b"remote", False, b"pushdefault"):
                return all(map(is_remote, values))
            case b"remote", True, b"url" | b"pushurl":
                return True
            case b"remote", True, b"fetch":
                return _all_match(_REFSPEC, values)
            case b"submodule", True, b"url":
                return all(_repository_at(url) in known or _all_match(_LOCAL_PATH, [url]) for url in values)
            case b"core", False, b"worktree":
                return all(map(is_checkout, [value or b"" for value in values or current[key]]))
            case b"core", False, b"repositoryformatversion":
                return values == [b"1"] and not any(each[0] == b"extensions" and not is_listed(each) for each in after)
        return _is_plain(key, values)

    return {key: values for key, values in changes.items() if _is_whole(key) and is_harmless(key, values)}


def _keeps_its_urls(name: bytes, current: Settings, after: Settings) -> bool:
    """Whether the remote is as it was, but for spelling, or has only gained or lost a second name."""

    def places(settings: Settings, remote: bytes) -> list[set[bytes | None]]:
        return [_repositories(settings.get(Key(b"remote", remote, each), [])) for each in (b"url", b"pushurl")]

    old, new = places(current, name), places(after, name)
    if any(old) and any(new):
        return old == new
    other_side = after if any(old) else current
    others = [places(other_side, other) for other in {key[1] for key in other_side if key[0] == b"remote"}]
    return not name or (old if any(old) else new) in others


def _is_whole(key: Key) -> bool:
    """git ends a name at a NUL, so one in a subsection would make this another setting."""
    return b"\0" not in key[1] and b"\n" not in key[1]


def _is_plain(key: Key, values: Values) -> bool:
    is_lfs_filter = key[:2] == (b"filter", b"lfs") and values == _LFS_FILTER.get(key[2])
    return is_lfs_filter or _is_in(_HARMLESS, key, values)


def runs_nothing(key: Key, values: Values, is_inside: "Callable[[bytes], bool]") -> bool:
    """Whether a repository that a seat made can keep this setting, leaving aside where its remotes are.

    `is_inside` says whether a `core.worktree` stays within the workspace.
    """
    if not _is_whole(key):
        return False
    match key[0], key[2]:
        case b"remote" | b"submodule", b"url" | b"pushurl":
            return _all_match(f"{_NETWORK_URL}|{_LOCAL_PATH}", values)
        case (b"branch", b"remote" | b"pushremote") | (b"remote", b"pushdefault"):
            return _all_match(f"{_NETWORK_URL}|{_NAME}", values)
        case b"core", b"worktree":
            return all(is_inside(value or b"") for value in values)
    return _is_plain(key, values) or _is_in(_IN_A_NEW_ONE, key, values)


def names_a_new_place(key: Key, values: Values, users_urls: Values) -> bool:
    """Whether this setting sends git over the network to a repository that the user has not named."""
    if key[0] not in (b"remote", b"submodule", b"branch") or key[2] not in _NAMING_A_REMOTE:
        return False
    known = _repositories(users_urls)
    return any(_all_match(_NETWORK_URL, [url]) and _repository_at(url) not in known for url in values)


def is_harmless_hook(name: str, content: bytes) -> bool:
    """Git LFS's own hooks are: they run only `git lfs`, and without them a push leaves the large files behind."""
    return name in _LFS_HOOKS and _all_match(_LFS_HOOK.replace("NAME", name), [content])
