"""From git's settings to the remotes that they name."""

import re
from collections.abc import Iterator, Sequence
from typing import TypedDict

from policies.git_access.urls import parse_url, relative_to

Settings = Sequence[Sequence[str]]
"""Keys with their values, in git's order. Of a key, only the subsection may have capitals."""

_WANTED = re.compile(
    r"(credential|http|gpg|url)\..+|core\.(sshcommand|askpass)|protocol\.version|(commit|tag)\.gpgsign"
    r"|(user|committer)\.(name|email|signingkey)|remote\..+\.(url|pushurl|proxy|proxyauthmethod|lfsurl|lfspushurl)"
    r"|submodule\..+\.url|lfs\.(url|pushurl|basictransfersonly|\w+timeout|transfer\.\w+|(.+\.)?sshtransfer)",
    re.DOTALL,
)
_NAMES_A_REMOTE = re.compile(r"(remote|submodule)\..+\.(url|pushurl)", re.DOTALL)


class Remote(TypedDict):
    url: str
    """After `insteadOf`. It may hold a password."""
    addresses: list[str]
    """By which a seat may ask for it. A seat's git lacks an `insteadOf` that holds a password."""
    takes_pushes: bool
    lfs_endpoint: str
    settings: list[list[str]]
    """Those of its own, with the remote called `origin`."""


def is_wanted(key: str) -> bool:
    """Whether fetching, pushing or signing goes by this setting."""
    return bool(_WANTED.fullmatch(key))


def names_a_remote(key: str) -> bool:
    return bool(_NAMES_A_REMOTE.fullmatch(key))


def values(settings: Settings, wanted: str) -> list[str]:
    return [value for key, value in settings if key == wanted]


def last(settings: Settings, *keys: str) -> str:
    """The value in force of a setting that has these names."""
    return next((value for key, value in reversed(settings) if key in keys), "")


def subsections(settings: Settings, section: str, name: str) -> dict[str, list[str]]:
    """The values of each `section.SUBSECTION.name`."""
    found: dict[str, list[str]] = {}
    for key, value in settings:
        if key.startswith(f"{section}.") and key.endswith(f".{name}") and key.count(".") > 1:
            found.setdefault(key[len(section) + 1 : -len(name) - 1], []).append(value)
    return found


def rewritten(settings: Settings, url: str, rule: str = "insteadof") -> str | None:
    """The URL after the longest rule that fits it."""
    rules = [(old, new) for new, olds in subsections(settings, "url", rule).items() for old in olds]
    fitting = max((each for each in rules if url.startswith(each[0])), key=lambda each: len(each[0]), default=None)
    return fitting and fitting[1] + url.removeprefix(fitting[0])


def remotes_in(settings: Settings) -> Iterator[Remote]:
    push_urls = subsections(settings, "remote", "pushurl")
    for name, urls in subsections(settings, "remote", "url").items():
        own = [[f"remote.origin.{key.rpartition('.')[2]}", value] for key, value in settings if _is_of(name, key)]
        for url in urls:
            if name in push_urls:
                yield from _remote(settings, url, None, own, takes_pushes=False)
            else:
                yield from _both_ways(settings, url, own)
        for url in push_urls.get(name, ()):
            yield from _remote(settings, url, None, own, takes_pushes=True)


def submodules_in(settings: Settings, general: Settings) -> Iterator[Remote]:
    """Those that `settings` lists. Each is a repository of its own, for which only the `general` settings hold."""
    base = next(iter(values(settings, "remote.origin.url")), "")
    for urls in subsections(settings, "submodule", "url").values():
        for url in urls:
            yield from _both_ways(general, relative_to(base, url), [])


def _is_of(name: str, key: str) -> bool:
    return key.rpartition(".")[0] == f"remote.{name}" and not names_a_remote(key)


def _both_ways(settings: Settings, url: str, own: list[list[str]]) -> Iterator[Remote]:
    for_pushes = rewritten(settings, url, "pushinsteadof")
    yield from _remote(settings, url, None, own, takes_pushes=not for_pushes)
    if for_pushes:
        yield from _remote(settings, url, for_pushes, own, takes_pushes=True)


def _remote(
    settings: Settings, written: str, final: str | None, own: list[list[str]], *, takes_pushes: bool
) -> Iterator[Remote]:
    final = final or rewritten(settings, written) or written
    if url := parse_url(final):
        endpoint = parse_url(last(settings, "lfs.url") or last(own, "remote.origin.lfsurl"))
        yield {
            "url": final,
            "addresses": list(dict.fromkeys(each.address for each in (url, parse_url(written)) if each)),
            "takes_pushes": takes_pushes,
            "lfs_endpoint": url.lfs_endpoint
            if not endpoint
            else f"{'http' if endpoint.scheme == 'http' else 'https'}://{endpoint.place}/{endpoint.path.strip('/')}",
            "settings": own,
        }


def config_text(settings: Settings) -> str:
    """A config file that git reads as these settings."""

    def quoted(text: str) -> str:
        return '"{}"'.format(text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n"))

    lines = []
    for key, value in settings:
        header, _, name = key.rpartition(".")
        section, has_subsection, subsection = header.partition(".")
        lines.append(f"[{section}{f' {quoted(subsection)}' * bool(has_subsection)}]\n\t{name} = {quoted(value)}\n")
    return "".join(lines)
