"""Finding the logins that a grant opens, and writing their files anew with a stand-in for each.

The planner keeps the copies and the hosts. The keeper runs the same search for the values.
"""

import contextlib
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

from policies.errors import BadInput
from policies.sandbox import logins
from policies.sandbox.logins import FoundLogin, github_places, secure_places
from policies.sandbox.tools import TOOLS, Tool
from policies.world import abbreviate
from supervisor.base.secrets import is_secret
from supervisor.sandbox.secret_values import Format, format_of, without_secrets
from supervisor.sandbox.tool_settings import GH, INDEX_VARIABLES, ToolSettings, tables_in

if TYPE_CHECKING:
    from supervisor.base.stand_ins import Token

GLAB = Tool(variables={"GLAB_CONFIG_DIR": ".config/glab-cli"})
_OTHERS = Tool(variables={"NETRC": ".netrc", "HF_HOME": ".cache/huggingface"})
_NPM = secure_places("registry.npmjs.org", "registry.yarnpkg.com")
_PYPI = secure_places("upload.pypi.org")
_TEST_PYPI = secure_places("test.pypi.org")
_CRATES = secure_places("crates.io")
_GEMS = secure_places("rubygems.org")
_HUGGING_FACE = secure_places("huggingface.co", "router.huggingface.co", "api-inference.huggingface.co")
# For each grant's files, the variable that names it, or its directory if the variable ends in DIR.
_NAMED_BY = {
    "gh": dict.fromkeys(("hosts.yml", "config.yml"), "GH_CONFIG_DIR"),
    "gitlab": dict.fromkeys(("config.yml", "aliases.yml"), "GLAB_CONFIG_DIR"),
    "npm": {".npmrc": "npm_config_userconfig"},
    "pypi": {"pip.conf": "PIP_CONFIG_FILE", "uv.toml": "UV_CONFIG_FILE", "credentials.toml": "UV_CREDENTIALS_DIR"},
    "registries": {"token": "HF_TOKEN_PATH"},
}


def stand_in_for(source: str, *distinctions: object) -> str:
    """It owes nothing to the value. Only the seat's own proxy honours it, so it is no secret."""
    label = re.sub(r"[^a-z0-9]+", "_", source.rpartition("/")[2].lower()).strip("_")
    return f"stand_in_for_{label}_{sha256(ascii((source, *distinctions)).encode()).hexdigest()[:10]}"


class LoginSearch:
    def __init__(self, settings: ToolSettings) -> None:
        self._settings = settings
        self._world = settings.world
        self._grant = ""
        self._netrc: dict[Path, str] = {}
        self.tokens: dict[str, Token] = {}
        self.values: dict[str, str] = {}
        self.commands: dict[str, list[str]] = {}
        """What prints the value, for one that is in a keyring."""
        self.copies: dict[Path, tuple[str, str]] = {}
        """For each file, its grant and its new text."""
        self.urls: dict[str, str] = {}
        """The new value of each variable that holds a URL with a login."""
        self.unencrypted: dict[str, str] = {}
        """Each source of a login that is for a server without TLS, and its grant."""

    def add(self, grant: str) -> None:
        self._grant = grant
        searches: dict[str, Callable[[], Iterable[str]]] = {
            "gh": self._gh,
            "gitlab": self._gitlab,
            "npm": self._npm,
            "pypi": self._pypi,
            "registries": self._registries,
        }
        self._from_netrc(tuple(searches[grant]()))

    def files_by_variable(self, paths: Collection[Path]) -> dict[str, dict[str, str]]:
        """The names and new texts of those of `paths` that a variable can send a tool to."""
        found: dict[str, dict[str, str]] = {}
        for path in paths:
            grant, text = self.copies[path]
            variable = "NETRC" if path in self._netrc else _NAMED_BY[grant].get(path.name)
            if variable:
                found.setdefault(variable, {})[path.name] = text
        return found

    # Each of these returns the hosts whose entries in .netrc belong to its grant.

    def _gh(self) -> Iterable[str]:
        named = self._world.variable("GH_HOST")
        hosts = [*filter(None, [named]), *self._settings.github_hosts()]
        hosted = ["github.com", *(host for host in hosts if host.endswith(".ghe.com"))]
        own = [host for host in hosts if host not in hosted]
        for names, chosen in (
            (("GH_TOKEN", "GITHUB_TOKEN", "GITHUB_PERSONAL_ACCESS_TOKEN"), hosted),
            (("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"), own),
        ):
            self._variables(names, [place for host in chosen for place in github_places(host)])
        for path, text in self._settings.files(GH):
            self._gh_hosts(path, tables_in(path, text))
        for path, text in self._settings.files(GH, [".config/gh/config.yml"]):
            self._file(path, text, ())
        self._tables(GH, [".config/hub"], (), {host: github_places(host) for host in (*hosted, *own)}, "yaml")
        return (place for host in (*hosted, *own) for place in github_places(host))

    def _gh_hosts(self, path: Path, hosts: dict[Any, Any]) -> None:
        """An account with no token here has it in the keyring. The seat has no keyring, so its copy gets one."""
        import yaml

        program = self._world.program("gh")
        kept: dict[str, Any] = {}
        for host, table in ((str(host), table) for host, table in hosts.items() if isinstance(table, dict)):
            users = table["users"] if isinstance(table.get("users"), dict) else {}
            accounts = {}
            for user, account in {None: table, **users}.items():
                stand_in = self._token(abbreviate(self._world, path), github_places(host), user)
                if value := isinstance(account, dict) and account.get("oauth_token"):
                    self.values[stand_in] = str(value)
                elif program and program.is_absolute() and self._settings.is_users(program):
                    choice = ["--hostname", host, *(["--user", str(user)] if user else [])]
                    self.commands[stand_in] = [str(program), "auth", "token", *choice]
                accounts[user] = {"oauth_token": stand_in}
            plain = {
                key: each for key, each in table.items() if isinstance(each, str) and not is_secret(str(key), each)
            }
            kept[host] = plain | accounts.pop(None) | ({"users": accounts} if accounts else {})
        self.copies[path] = self._grant, yaml.safe_dump(kept, sort_keys=False)

    def _gitlab(self) -> Iterable[str]:
        named = map(self._world.variable, ("GITLAB_HOST", "GITLAB_URI", "GL_HOST", "GITLAB_API_HOST", "CI_SERVER_URL"))
        hosts = secure_places(*named)
        for path, text in self._settings.files(GLAB, [".config/glab-cli/config.yml"]):
            table = tables_in(path, text)
            hosts = hosts or secure_places(str(table.get("host") or ""))
            self._file(path, text, logins.in_tables(table, hosts))
        self._tables(GLAB, [".config/glab-cli/aliases.yml"], ())
        hosts = hosts or secure_places("gitlab.com")
        self._variables(("GITLAB_TOKEN", "GLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "CI_JOB_TOKEN"), hosts)
        return hosts

    def _npm(self) -> Iterable[str]:
        for path, text in self._settings.files(TOOLS["npm"], [".npmrc"]):
            self._file(path, text, (*logins.in_npmrc(text), *logins.in_urls(text)), "ini")
        self._tables(TOOLS["yarn"], [".yarnrc.yml"], _NPM)
        self._tables(TOOLS["bun"], [".bunfig.toml"], _NPM)
        self._urls(("npm_config_registry", "NPM_CONFIG_REGISTRY"))
        # A project's own .npmrc usually names one of these. Where the user's does, that says whose it is.
        unbound = {"NPM_TOKEN", "NODE_AUTH_TOKEN", "YARN_NPM_AUTH_TOKEN"} - {
            t["variable"] for t in self.tokens.values()
        }
        self._variables(sorted(unbound), _NPM)
        return ()

    def _pypi(self) -> Iterable[str]:
        for tool in (TOOLS["pip"], TOOLS["uv"]):
            for path, text in self._settings.files(tool):
                self._file(path, text, logins.in_urls(text), format_of(path) or "ini")
        self._tables(_OTHERS, [".pypirc"], _PYPI, {"testpypi": _TEST_PYPI}, "ini")
        self._tables(_OTHERS, [".local/share/uv/credentials/credentials.toml"], ())
        self._urls(INDEX_VARIABLES)
        for name, place in (("TWINE_PASSWORD", "TWINE_REPOSITORY_URL"), ("UV_PUBLISH_TOKEN", "UV_PUBLISH_URL")):
            url = self._world.variable(place)
            self._variables([name], secure_places(url) if url else (*_PYPI, *_TEST_PYPI))
        self._variables(("PYPI_TOKEN", "POETRY_PYPI_TOKEN_PYPI"), _PYPI)
        return (*_PYPI, *secure_places(*self._settings.mirrors("@pypi")))

    def _registries(self) -> Iterable[str]:
        named = {name: secure_places(index) for name, index in self._settings.cargo_registries().items()}
        self._tables(
            TOOLS["rust"], [".cargo/credentials", ".cargo/credentials.toml"], (), {**named, "registry": _CRATES}
        )
        self._variables(["CARGO_REGISTRY_TOKEN"], _CRATES)
        for name, hosts in named.items():
            self._variables([f"CARGO_REGISTRIES_{name.upper().replace('-', '_')}_TOKEN"], hosts)
        gems = secure_places(self._world.variable("RUBYGEMS_HOST")) or _GEMS
        self._variables(["GEM_HOST_API_KEY"], gems)
        for path, text in self._settings.files(_OTHERS, [".gem/credentials"]):
            keys = [(str(key), value) for key, value in tables_in(path, text).items() if isinstance(value, str)]
            self._file(
                path, text, (FoundLogin(secure_places(key) if "://" in key else gems, each) for key, each in keys)
            )
        hub = secure_places(self._world.variable("HF_ENDPOINT")) or _HUGGING_FACE
        self._variables(["HF_TOKEN"], hub)
        for path, text in self._settings.files(_OTHERS, [".cache/huggingface/token"]):
            self._file(path, text, [FoundLogin(hub, word) for word in text.split()])
        self._urls(["GOPROXY"])
        return secure_places(*self._settings.mirrors("@go"))

    def _token(self, source: str, hosts: Iterable[str], distinction: object = None, variable: str = "") -> str:
        stand_in = stand_in_for(source) if variable else stand_in_for(source, self._grant, list(hosts), distinction)
        blank: Token = {"source": source, "hosts": [], "grant": self._grant, "variable": variable}
        token = self.tokens.setdefault(stand_in, blank)
        token["hosts"] = list(dict.fromkeys((*token["hosts"], *hosts)))
        return stand_in

    def _variables(self, names: Iterable[str], hosts: Iterable[str]) -> None:
        for name in names if (places := list(hosts)) else ():
            self._token(f"${name}", places, variable=name)

    def _urls(self, names: Iterable[str]) -> None:
        for name in names:
            value = self._world.variable(name) or ""
            if found := list(logins.in_urls(value)):
                self.urls[name] = self._rewritten(f"${name}", value, found, "prose")

    def _tables(
        self,
        tool: Tool,
        listed: list[str],
        hosts: tuple[str, ...],
        named: dict[str, tuple[str, ...]] | None = None,
        kind: Format | None = None,
    ) -> None:
        for path, text in self._settings.files(tool, listed):
            found = logins.in_tables(tables_in(path, text), hosts, named or {})
            self._file(path, text, (*found, *logins.in_urls(text)), kind)

    def _file(self, path: Path, text: str, found: Iterable[FoundLogin], kind: Format | None = None) -> None:
        source = abbreviate(self._world, path)
        self.copies[path] = self._grant, self._rewritten(source, text, found, kind or format_of(path) or "code")

    def _rewritten(self, source: str, text: str, found: Iterable[FoundLogin], kind: Format) -> str:
        """Every other secret is left out, as from any settings file. That spares references, so logins pass as such."""
        by_text: dict[str, FoundLogin] = {}
        for login in found:
            if not login.hosts:
                self.unencrypted[source] = self._grant
            elif login.variable and self._grant == "npm":  # the other tools expand none
                self._variables([login.variable], login.hosts)
            elif login.value:
                earlier = by_text.get(login.written, login).hosts
                by_text[login.written] = login._replace(hosts=tuple(dict.fromkeys((*earlier, *login.hosts))))
        written, seen = {}, Counter[tuple[str, ...]]()
        for number, login in enumerate(by_text.values()):
            seen[login.hosts] += 1
            self.values[stand_in := self._token(source, login.hosts, seen[login.hosts])] = login.value
            written[reference := f"${{STAND_IN_{number}}}"] = login.written_with(stand_in)
            alone = rf"""(?:(?<![^=:\s"'])|(?<=//)){re.escape(login.written)}(?=["'\s@,;}}]|:x-oauth-basic@|:@|\Z)"""
            text = re.sub(alone, reference, text)
        text = without_secrets(text.encode(errors="surrogateescape"), kind).decode(errors="surrogateescape")
        return re.sub(r"\$\{STAND_IN_\d+\}", lambda each: written.get(each[0], each[0]), text)

    def _from_netrc(self, hosts: tuple[str, ...]) -> None:
        """The copy has only these hosts' entries, and those of the other grants that the seat holds."""
        for path, text in self._settings.files(_OTHERS, [".netrc"]) if hosts else ():
            with contextlib.suppress(BadInput):
                for machine, user, login in logins.in_netrc(text, hosts):
                    source = abbreviate(self._world, path)
                    self.values[stand_in := self._token(source, login.hosts, user)] = login.value
                    named = f"login {user} " if re.fullmatch(r"\S+", user) else ""
                    # The token may stand in the user's place.
                    if login.value == "x-oauth-basic" or is_secret("login", user):
                        self.values[stand_in], entry = user, f"login {stand_in} password x-oauth-basic"
                    else:
                        entry = f"{named}password {stand_in}"
                    self._netrc[path] = self._netrc.get(path, "") + f"machine {machine} {entry}\n"
                    self.copies[path] = self._grant, self._netrc[path]
