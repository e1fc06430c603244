"""goose's files in a staged home, and whose conversations a launch works with."""

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from harness_adapters.goose import config, sessions, skills
from harness_adapters.goose.config import users_config
from harness_adapters.goose.declaration import CONFIG, PROVIDERS, SKILLS, places
from harness_adapters.protocol import HomeEntry, Link, Login, Replaced, Seat, Settings, Setup, linked_entries
from harness_adapters.shared.loose_tables import read_leniently, table_at, texts_in
from policies.errors import BadInput
from policies.formats.documents import parse_json, parse_yaml, read_mapping
from policies.mcp.servers import Server
from policies.world import World, expand, repository_root

# Two values for GOOSE_PATH_ROOT in a staged home, alike but for whose conversations they hold.
_ROLES_ROOT, _USERS_ROOT = ".goose-seat/role", ".goose-seat/user"
_PORTABLE = (("GOOSE_CLI_THEME",), ("GOOSE_THINKING_EFFORT",), ("GOOSE_TELEMETRY_ENABLED",))
_SECRETS = "secrets.yaml"
_PASSING = ("config.tmp", "config.lock", "config.yaml.lock", "secrets.yaml.", "permission.yaml.", ".tmp")

# Made in the real directory beforehand, so that a first login or memory lands there.
_SHARED_FOLDERS = (
    *("chatgpt_codex", "databricks", "gemini_oauth", "githubcopilot", "huggingface", "kimicode", "xai_oauth"),
    "memory",
)


def home_setup(seat: Seat, home: Path, own_scope: bool) -> Setup:
    entries = (
        *_configuration(seat, home),
        *_roots(seat, home),
        *linked_entries(seat.world, places(seat.world).agents, ".agents", but=("AGENTS.md", "skills")),
        # GOOSE_PATH_ROOT moves the rest of `.agents`, but not its skills.
        Link(f"{CONFIG}/skills", home / SKILLS, firm=True),
    )
    root = _ROLES_ROOT if sessions_directory(seat, own_scope) == roles_sessions(seat) else _USERS_ROOT
    setup = Setup(env={"GOOSE_PATH_ROOT": str(home / root)}, entries=entries, links_to_store=True)
    return setup + skills.listing(seat) + _own_secrets(seat)


def setup_without_home(seat: Seat, directory: Path) -> Setup:
    """Where there are mounts, a role's seat finds copies of the settings and secrets at their real paths."""
    setup = _own_secrets(seat) if seat.is_role and not seat.lacks_mounts and not seat.is_nested else Setup()
    with contextlib.suppress(BadInput):  # goose reports it
        for replaced in setup.replaced:
            settings = json.dumps(_without_secrets(seat, _settings(seat.world)), default=str).encode()  # JSON is YAML
            links = {_SECRETS: directory / CONFIG / _SECRETS}
            return Setup(
                logins=setup.logins, replaced=(replaced._replace(copies={"config.yaml": settings}, links=links),)
            )
    return Setup()


def _has_own_secrets(seat: Seat) -> bool:
    """A link may be a seat's, since some can write beside it. So what it leads to is never copied."""
    return bool(seat.conversations) and not any(seat.world.links(places(seat.world).config, (_SECRETS,)))


def _own_secrets(seat: Seat) -> Setup:
    """A copy of `secrets.yaml` with the providers' keys and the logins of the role's servers."""
    if not _has_own_secrets(seat):
        return Setup()
    world, real = seat.world, places(seat.world).config
    settings = users_config(world)
    customs = (real / "custom_providers" / name for name in world.entries(real / "custom_providers", (".",)))
    keys = [key for key, *_ in PROVIDERS.values()] + [
        read_leniently(world, each, parse_json).get("api_key_env") for each in customs
    ]
    # Such as OPENAI_CUSTOM_HEADERS, unless a server's definition says that it is that server's.
    kin = [f"{name.upper()}_*" for name in (*PROVIDERS, "aws", "ollama", "sagemaker", "custom")]
    servers = [f"!{key}" for _, entry in settings.extensions().values() for key in texts_in(entry.get("env_keys"))]
    allowed = (*kin, *servers, *filter(None, texts_in(keys)))
    login = Login(f"{CONFIG}/{_SECRETS}", world.resolve(real) / _SECRETS, allowed, ("oauth_creds_{}",), _name_of)
    folders = [name for name, kind in world.entries(real, _PASSING).items() if kind == "directory"]
    return Setup(logins=(login,), replaced=(Replaced(real, (*_SHARED_FOLDERS, *folders)),))


def _name_of(server: Server) -> str:
    """What goose calls a server that a flag gives by its address."""
    address = urlsplit(server.url or "")
    return re.sub(r"[^\w-]", "_", f"{address.netloc}{address.path.rstrip('/')}".lower())


def _without_secrets(seat: Seat, settings: dict[str, Any]) -> dict[str, Any]:
    """goose takes its own keys from its store of secrets, so those here are its servers'."""
    return {key: each for key, each in settings.items() if not (isinstance(each, str) and seat.is_secret(key, each))}


def roles_sessions(seat: Seat) -> Path:
    """Conversations that hold only this role's servers. Not in the home: a degraded launch gets another."""
    return places(seat.world).data / "roles" / f"{seat.role}{_workspace_suffix(seat.world)}"


def sessions_of_roles(world: World) -> tuple[Path, ...]:
    """Those of every role in this workspace. The seat's own is there once its home is staged, so no plan needs more."""
    roles, suffix = places(world).data / "roles", _workspace_suffix(world)
    found = world.unrecorded().entries(roles).items()
    return tuple(roles / name for name, kind in found if kind == "directory" and name.endswith(suffix))


def _workspace_suffix(world: World) -> str:
    return f"-{hashlib.sha256(os.fsencode(repository_root(world) or world.cwd)).hexdigest()[:10]}"


def backups(world: World) -> tuple[Path, ...]:
    """Earlier versions of the user's settings, with the servers that they had."""
    directory = places(world).config
    return tuple(directory / name for name in world.entries(directory, _PASSING) if name.startswith("config.yaml."))


def sessions_directory(seat: Seat, own_scope: bool) -> Path:
    """Where conversations go: the role's store, unless the caller brings servers or resumes one not in it.

    A nested seat cannot make that store in the real home.
    """
    world = seat.world
    if seat.home and not seat.staged:
        return expand(world, world.variable("XDG_DATA_HOME") or ".local/share", seat.home) / "goose/sessions"
    data = places(world).data
    users = (seat.conversations or data) / "sessions"
    if not seat.staged or own_scope or seat.is_nested:
        return users
    roles = roles_sessions(seat)
    if not sessions.resumes(seat.arguments):
        return roles
    database = roles / sessions.DATABASE
    if world.resolve(database) != world.resolve(data) / database.relative_to(data):
        raise BadInput(f"{database} leads out of goose's data directory; remove the link on its way")
    return roles if sessions.candidates(roles, seat.arguments) else users


def _configuration(seat: Seat, home: Path) -> Iterator[HomeEntry]:
    world, own = seat.world, places(seat.world)
    special = {*_SHARED_FOLDERS, "config.yaml", "permission.yaml", "secrets.yaml", "skills"}
    special |= {".goosehints", "AGENTS.md", *users_config(world).context_files()}
    for name in world.entries(own.config, ignore=("config.", "secrets.yaml.", "permission.yaml.", ".tmp")):
        if name not in special:
            yield Link(f"{CONFIG}/{name}", own.config / name)
    yield from (Link(f"{CONFIG}/{name}", own.config / name, create=True) for name in _SHARED_FOLDERS)
    if not _has_own_secrets(seat):
        # goose saves through one link and no more, so ours takes the place of the user's.
        (linked,) = world.links(own.config, (_SECRETS,))
        yield Link(f"{CONFIG}/{_SECRETS}", own.config / (linked or _SECRETS), adopt=not linked)

    data = _without_secrets(seat, _settings(world))
    # A plugin is switched off by its path, which is another in a seat.
    data["plugins"] = table_at(data, "plugins") | {
        str(home / root / ".agents/plugins" / Path(path).name): switch
        for path, switch in table_at(data, "plugins").items()
        if Path(str(path)).parent == own.agents / "plugins"
        for root in (_ROLES_ROOT, _USERS_ROOT)
    }
    portable = (*_PORTABLE, ("providers", str(data.get("active_provider")), "model"))
    yield Settings(f"{CONFIG}/config.yaml", "yaml", data, (("extensions",),), volatile=True, portable=portable)
    rules = read_mapping(world, own.config / "permission.yaml", parse_yaml) or {}
    yield Settings(f"{CONFIG}/permission.yaml", "yaml", rules, volatile=True)


def _settings(world: World) -> dict[str, Any]:
    own = places(world)
    data = read_mapping(world, own.config / "config.yaml", config.parse_settings) or {}
    extensions = table_at(data, "extensions")
    data["extensions"] = {key: extensions[key] for key in extensions if config.is_builtin(table_at(extensions, key))}
    # goose moves these two keys in the copy and then ignores them, and with them the user's next edit.
    provider, model = data.get("GOOSE_PROVIDER"), data.get("GOOSE_MODEL")
    if isinstance(provider, str) and model and not data.keys() & {"providers", "active_provider"}:
        data |= {
            "active_provider": provider,
            "providers": {provider: {"enabled": True, "model": model, "configured": True}},
        }
    return data


def _roots(seat: Seat, home: Path) -> Iterator[HomeEntry]:
    world, own = seat.world, places(seat.world)
    store = seat.conversations if seat.lacks_mounts else None
    for root in (_ROLES_ROOT, _USERS_ROOT):
        yield Link(f"{root}/config", home / CONFIG)
        yield Link(f"{root}/.config", home / ".config")
        yield Link(f"{root}/.agents", home / ".agents")
        yield Link(f"{root}/state", store / "state" if store else own.state, create=not store)
    yield Link(f"{_USERS_ROOT}/data", store or own.data, create=not store)
    yield Link(f"{_ROLES_ROOT}/data/sessions", roles_sessions(seat), create=not seat.is_nested)
    for name in ("models",) if seat.conversations else ("models", "projects"):
        if world.kind(own.data / name) == "directory":
            yield Link(f"{_ROLES_ROOT}/data/{name}", own.data / name)
