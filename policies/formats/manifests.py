"""The paths by which project files name their dependencies. Each counts from its file's directory."""

import os
import re
import shlex
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import unquote

from policies.formats.documents import parse_json, parse_toml, parse_yaml

Reader = Callable[[str, Path], Iterator[str]]
_NODE_TABLES = ("dependencies", "devDependencies", "optionalDependencies", "overrides", "resolutions", "pnpm")


def reader_for(name: str) -> Reader | None:
    return next((reader for pattern, reader in _READERS.items() if fnmatchcase(name, pattern)), None)


def _strings(data: object, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each string in a document, with the keys that lead to it."""
    if isinstance(data, str):
        yield keys, data
    elif isinstance(data, list):
        for item in data:
            yield from _strings(item, keys)
    elif isinstance(data, dict):
        for key, value in data.items():
            yield from _strings(value, (*keys, str(key)))


def _path_in(specifier: str) -> Iterator[str]:
    """The path in a package's specifier, if it has one."""
    if url := re.search(r"file://(?:localhost)?(/[^\s#;]*)", specifier):
        yield unquote(url[1])
    elif path := re.match(r"(?:(?:file|link|portal):|(?=\.\.?/|/|~/))(.+)", specifier):
        yield path[1]


def _before_glob(pattern: str) -> str:
    return re.split(r"/[^/]*[*?{]", pattern)[0]


def _node(data: object) -> Iterator[str]:
    for keys, value in _strings(data):
        if keys[:1] in (("workspaces",), ("packages",)):
            yield _before_glob(value)
        elif keys and keys[0] in _NODE_TABLES:
            yield from _path_in(value)


def _toml(text: str, source: Path) -> Iterator[str]:
    """Cargo, uv, Poetry and Pipenv all say `path`."""
    for keys, value in _strings(parse_toml(text, source)):
        if keys[-1] == "path" or keys[-2:] == ("package", "workspace"):
            yield value
        elif keys[-2:] == ("workspace", "members"):
            yield _before_glob(value)
        elif any("dependenc" in key for key in keys):
            yield from _path_in(value)


def _go(text: str, _: Path) -> Iterator[str]:
    """What follows `use` or `=>`, or stands alone in a block. Go takes only these beginnings for a directory."""
    before = r"(?m)^(?!\s*//)(?:.*=>|\s*use\b\s*\(?|)[ \t]*"
    for quoted, plain in re.findall(before + r"""(?:["`]([./][^"`\n]*)["`]|(\.\.?(?:/[^\s)]*)?|/[^\s)]+))""", text):
        yield quoted or plain


def _requirements(text: str, _: Path) -> Iterator[str]:
    for line in text.splitlines():
        words = (
            shlex.split(line, comments=True) if "/" in line and line.count('"') % 2 == line.count("'") % 2 == 0 else []
        )
        for word in words[:3]:
            yield from (path.partition("[")[0] for path in _path_in(word.removeprefix("--editable=")))


def _editable_install(text: str, source: Path) -> Iterator[str]:
    values = dict(_strings(data := parse_json(text, source)))
    is_editable = isinstance(data, dict) and isinstance(about := data.get("dir_info"), dict) and about.get("editable")
    yield from _path_in(values.get(("url",), "")) if is_editable else ()


def _lines(text: str, _: Path) -> Iterator[str]:
    yield from (line for line in map(str.strip, text.splitlines()) if line and not line.startswith(("#", "import ")))


def _interpreter(text: str, _: Path) -> Iterator[str]:
    """The install around the `bin` from which a virtual environment was made."""
    yield from map(os.path.dirname, re.findall(r"(?m)^home *= *(/.*/bin)\s*$", text))


_READERS: dict[str, Reader] = {
    "package.json": lambda text, source: _node(parse_json(text, source)),
    "pnpm-workspace.yaml": lambda text, source: _node(parse_yaml(text, source)),
    **dict.fromkeys(("Cargo.toml", "pyproject.toml", "Pipfile"), _toml),
    **dict.fromkeys(("go.mod", "go.work"), _go),
    "requirements*.txt": _requirements,
    "direct_url.json": _editable_install,
    **dict.fromkeys(("*.pth", "*.egg-link"), _lines),
    "pyvenv.cfg": _interpreter,
}
