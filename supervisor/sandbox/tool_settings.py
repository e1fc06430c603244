"""What the user's own settings say of their registries. A file that a seat can write has no say."""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from policies.errors import BadInput
from policies.formats.documents import parse_toml, parse_yaml
from policies.sandbox import logins
from policies.sandbox.reach import Rule
from policies.sandbox.tools import TOOLS, Tool
from policies.world import World
from supervisor.sandbox.real_paths import RealPaths
from supervisor.sandbox.tool_places import ToolPlaces, settings_text

GH = Tool(settings=[".config/gh/hosts.yml"], variables={"GH_CONFIG_DIR": ".config/gh"})
INDEX_VARIABLES = (
    *("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"),
    *("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL"),
)
# For each service: the variables, the tools, and the keys in those tools' settings that name a mirror.
_MIRRORS = {
    "@npm": (
        (
            *("npm_config_registry", "NPM_CONFIG_REGISTRY", "YARN_NPM_REGISTRY_SERVER", "BUN_CONFIG_REGISTRY"),
            "COREPACK_NPM_REGISTRY",
        ),
        ("npm", "pnpm", "yarn", "bun"),
        r"""(?:@[\w.-]++:)?registry|npmRegistryServer|url|@[\w.-]++""",
    ),
    "@pypi": (INDEX_VARIABLES, ("pip", "uv"), r"(?:extra[-_])?index[-_]url|url|index"),
    "@go": (("GOPROXY", "GOSUMDB"), ("go",), r"GOPROXY|GOSUMDB"),
    "@cargo": (("RUSTUP_DIST_SERVER",), ("rust",), r"registry|index"),
    "@maven": (("MVNW_REPOURL",), ("maven",), ""),
    "@github": ((), (), ""),
}
_SYSTEM_FILES = {
    "npm": ["/etc/npmrc", "/usr/local/etc/npmrc"],
    "pip": ["/etc/pip.conf", "/etc/xdg/pip/pip.conf"],
    "uv": ["/etc/uv/uv.toml"],
    "git": ["/etc/gitconfig"],
}


class ToolSettings:
    def __init__(self, world: World, workspace: Path, rule_at: Callable[[Path], Rule]) -> None:
        self.world = world
        self._workspace = workspace
        self._rule_at = rule_at
        self._real = RealPaths(world)

    def files(self, tool: Tool, listed: Iterable[str] | None = None) -> Iterator[tuple[Path, str]]:
        """The path and text of each of a tool's files."""
        for path in dict.fromkeys(ToolPlaces(self.world, tool).of(tool.settings if listed is None else listed)):
            if self.world.kind(path) == "file" and self.is_users(path):
                yield path, settings_text(self.world, self._real.of(path))

    def texts_of(self, tool: str) -> list[str]:
        """A tool's settings, the machine's included. npm keeps those beside the Node that runs it."""
        listed = [*TOOLS[tool].settings, *_SYSTEM_FILES.get(tool, ())]
        if tool == "npm" and (node := self.world.program("node")):
            listed.append(f"{self._real.of(node).parent.parent}/etc/npmrc")
        return [text for _, text in self.files(TOOLS[tool], listed)]

    def is_users(self, path: Path) -> bool:
        """Whether no seat here can have written it, or the links that lead to it."""
        way = (*self._real.links_to(path), self._real.of(path))
        return not any(each.is_relative_to(self._workspace) or self._is_writable(each) for each in way)

    def _is_writable(self, path: Path) -> bool:
        """A file that this seat gets a copy of may be one that an earlier seat made."""
        rule = self._rule_at(path)
        return (self._rule_at(path.parent) if rule.access in ("absent", "filtered") else rule).access == "write"

    def mirrors(self, service: str) -> list[str]:
        """The URL of each server that the user has named for a service."""
        variables, tools, keys = _MIRRORS[service]
        if service == "@github":
            named = filter(None, [self.world.variable("GH_HOST"), *self.github_hosts()])
            return [
                f"https://{place}" for host in named if host != "github.com" for place in logins.github_places(host)
            ]
        values = [self.world.variable(name) or "" for name in variables]
        for tool in tools:
            for text in self.texts_of(tool):
                values += _values_of(keys, text) if keys else _maven_urls(text)
        return list(dict.fromkeys(url for value in values for url in logins.urls_in(value)))

    def github_hosts(self) -> list[str]:
        return [str(host) for path, text in self.files(GH) for host in tables_in(path, text)]

    def cargo_registries(self) -> dict[str, str]:
        """The index of each named registry."""
        found = {}
        for path, text in self.files(TOOLS["rust"], [".cargo/config", ".cargo/config.toml"]):
            registries = tables_in(path, text).get("registries")
            for name, table in registries.items() if isinstance(registries, dict) else ():
                if isinstance(table, dict) and isinstance(table.get("index"), str):
                    found[name] = table["index"]
        return found


def tables_in(path: Path, text: str) -> dict[Any, Any]:
    """A file that its tool cannot read either has none. No error is shown, since it could quote a secret."""
    with contextlib.suppress(BadInput):
        if path.name.endswith("pypirc"):
            return logins.ini_tables(text)
        is_toml = path.suffix == ".toml" or re.search(r"(?m)^\[[\w.\"-]++\]", text)
        data = parse_toml(text, path) if is_toml else parse_yaml(text, path)
        return data if isinstance(data, dict) else {}
    return {}


def _values_of(keys: str, text: str) -> list[str]:
    """In INI, TOML and YAML alike. A value goes on over the indented lines that start with a URL."""
    setting = rf"""(?m)^[ \t"']*+(?:{keys})["']?[ \t=:]((?:.*+)(?>\n[ \t]++["']?https?://.*+)*+)"""
    return re.findall(setting, logins.without_comments(text))


def _maven_urls(text: str) -> list[str]:
    return re.findall(r"<url>([^<]*+)</url>", re.sub(r"(?s)<!--.*?(?:-->|\Z)", "", text))
